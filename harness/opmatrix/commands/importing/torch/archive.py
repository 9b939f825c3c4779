"""Finds the programs in a `.pt2` archive and walks their graphs. It opens no weight and no pickle."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from opmatrix.base.errors import InputError
from opmatrix.commands.importing.layer import Layer, Source, row_or_reason
from opmatrix.commands.importing.torch.aten import read_node
from opmatrix.commands.importing.torch.node import Node
from opmatrix.commands.importing.torch.sizes import Sizes

_PROGRAM = re.compile(r"([^/]*/)?(models/[^/]+|serialized_exported_program)\.json")
_MOST_BYTES = 2**29


def read_archive(path: Path, given: Mapping[str, int]) -> Source:
    layers: list[Layer] = []
    examples: dict[str, int] = {}
    dimensions: list[str] = []
    try:
        for program in _programs(path):
            sizes = Sizes(program, given)
            layers += _layers(program["graph_module"]["graph"], sizes, autocast=False)
            examples |= sizes.examples
            dimensions += sizes.symbols
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"the archive is damaged: {error}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"its graph isn't in the form that torch.export.save writes: {error!r}") from None
    shown = ", ".join(f"{name}={size}" for name, size in examples.items())
    remarks = (
        [f"its dynamic sizes are those of the example input, {shown}; --dim sets others"] if shown else []
    )
    return Source("a torch.export file", "node", layers, remarks, dimensions)


def _programs(path: Path) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive:
        if not (members := [each for each in archive.infolist() if _PROGRAM.fullmatch(each.filename)]):
            raise InputError(
                "this archive holds no exported graph; write one with torch.export.save, "
                "not torch.save, torch.jit.save or AOTInductor"
            )
        if sum(each.file_size for each in members) > _MOST_BYTES:
            raise InputError(f"its graphs take over {_MOST_BYTES >> 20} MiB; export a part of the model")
        for member in members:
            yield json.loads(archive.read(member))


def _layers(graph: Mapping[str, Any], sizes: Sizes, autocast: bool) -> Iterator[Layer]:
    used = set(_names([graph["outputs"], *([it["arg"] for it in each["inputs"]] for each in graph["nodes"])]))
    for fields in graph["nodes"]:
        node = Node(fields, graph["tensor_values"], sizes, used, autocast)
        yield Layer(node.name, row_or_reason(read_node, node))
        for each in fields["inputs"]:
            if "as_graph" in each["arg"]:
                inside = autocast or node.op == "wrap_with_autocast"
                yield from _layers(each["arg"]["as_graph"]["graph"], sizes, inside)


def _names(value: object) -> Iterator[str]:
    if isinstance(value, dict) and "name" in value:
        yield value["name"]
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _names(each)
