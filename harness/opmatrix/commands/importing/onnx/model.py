"""The worker that reads an ONNX model: it sets the dynamic sizes, expands functions and walks the graphs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from onnx import inliner, shape_inference

from opmatrix.base.errors import InputError
from opmatrix.commands.importing.layer import Layer, Source, row_or_reason
from opmatrix.commands.importing.onnx.nodes import Node, read_node, unfuse
from opmatrix.commands.importing.onnx.outline import read_outline
from opmatrix.commands.importing.onnx.shapes import Scope
from opmatrix.results.summary import counted

_MOST_NODES = 1_000_000


def read_model(path: Path, given: Mapping[str, int]) -> Source:
    model, remarks = read_outline(path), []
    if model.functions:
        remarks = [f"each call of its {counted(len(model.functions), 'function')} counts as the nodes inside"]
        model = _inlined(model)
    dimensions, unset = _set_sizes(model.graph, given)
    for each in (*model.opset_import, *_nodes(model.graph)):
        each.domain = "" if each.domain == "ai.onnx" else each.domain
    activations = {node.output[0]: name for node in _nodes(model.graph) if (name := unfuse(node))}
    with suppress(shape_inference.InferenceError):  # `Scope` still finds the shapes before the bad node
        model = shape_inference.infer_shapes(model, data_prop=True)
    unknown = "shape inference doesn't give its shapes"
    if unset:
        unknown = f"its sizes aren't fixed; set them with {' '.join(f'--dim {name}=SIZE' for name in unset)}"

    impossible: list[str] = []

    def layers(graph: Any, outer: Scope | None) -> Iterator[Layer]:
        scope = Scope(graph, {each.domain: each.version for each in model.opset_import}, outer)
        for proto in graph.node:
            scope.advance(proto)
            node = Node(proto, scope, unknown, activations.get(next(iter(proto.output), ""), ""))
            yield Layer(_name(proto), row_or_reason(read_node, node))
            if not outer and scope.is_impossible(proto):
                impossible.append(_name(proto))
            for each in _subgraphs(proto):
                yield from layers(each, scope)

    found = list(layers(model.graph, None))
    remarks += [
        f"it can't run at these sizes: the Reshape {name!r} is for others, and so are the rows after it"
        for name in impossible[:1]
    ]
    return Source("an ONNX model", "node", found, remarks, dimensions)


def _name(node: Any) -> str:
    return str(node.name or next(iter(node.output), ""))


def _subgraphs(node: Any) -> list[Any]:
    return [graph for it in node.attribute for graph in ([it.g] if it.HasField("g") else it.graphs)]


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for each in _subgraphs(node):
            yield from _nodes(each)


def _inlined(model: Any) -> Any:
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    sizes: dict[object, float] = {}

    def size(body: Any) -> float:
        calls = [(node.domain, node.op_type, node.overload) for node in _nodes(body)]
        for key in (each for each in calls if each in functions and each not in sizes):
            sizes[key] = float("inf")  # it stays infinite if the function calls itself
            sizes[key] = size(functions[key])
        return sum(sizes.get(key, 1) for key in calls)

    def paths(body: Any) -> Iterator[str]:
        for node in body.node:
            if function := functions.get((node.domain, node.op_type, node.overload)):
                yield from (f"{_name(node)}: {each}" for each in paths(function))
            else:
                yield _name(node)

    if size(model.graph) > _MOST_NODES:
        raise InputError(f"its functions call themselves, or expand to over {_MOST_NODES:,} nodes")
    inlined = inliner.inline_local_functions(model, convert_version=False)
    # Name each node by its call, which the inliner doesn't do. The counts differ if the inliner has skipped a
    # function of another opset.
    if len(names := list(paths(model.graph))) == len(inlined.graph.node):
        for node, name in zip(inlined.graph.node, names, strict=True):
            node.name = name
    return inlined


def _set_sizes(graph: Any, given: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Apply `--dim` to the graph. Return all the names that it accepts, and those still unset."""
    weights = {each.name for each in graph.initializer}
    dynamic = {
        f"{value.name}.{axis}": dim
        for value in graph.input
        if value.name not in weights
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
        if not dim.HasField("dim_value") or dim.dim_value < 0
    }
    # Some exporters write the same "?" for sizes that have nothing to do with each other.
    symbols = {place: dim.dim_param for place, dim in dynamic.items() if dim.dim_param not in {"", "?"}}
    sizes = dict(given) | {symbols[place]: size for place, size in given.items() if place in symbols}
    for place in dynamic.keys() & given.keys():
        dynamic[place].dim_value = given[place]
    for each in (graph, *(inner for node in _nodes(graph) for inner in _subgraphs(node))):
        for value in (*each.input, *each.value_info, *each.output):
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_param in sizes:
                    dim.dim_value = sizes[dim.dim_param]
                elif dim.dim_value < 0:
                    dim.ClearField("dim_value")
    unset = {symbols.get(place, place): None for place, it in dynamic.items() if not it.HasField("dim_value")}
    return [*dynamic, *map(str, symbols.values())], list(unset)
