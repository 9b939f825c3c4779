"""Reads the primitives in an `ONEDNN_VERBOSE` log, which may be long and hold any other output."""

import re
from collections import Counter
from collections.abc import Iterable

from opmatrix.commands.importing.layer import Layer, LeftOut, Row, Source, row_or_reason
from opmatrix.commands.importing.onednn.memory import Memory
from opmatrix.commands.importing.onednn.primitive import Primitive, read_primitive
from opmatrix.commands.importing.onednn.problem import BadProblem
from opmatrix.results.summary import counted

MARK = re.compile(r"(?:onednn|dnnl|mkldnn)_verbose,")
_START = re.compile(
    r"(?:v\d+,)?(?:[\d.]+,)?(?:(?P<component>primitive|graph|ukernel),)?"
    r"(?P<operation>exec|create)(?::(?:\w*cache_\w+|from_\w+|external))?(?:,|\s*$)"
)
_REMARK = re.compile(r"(?:v\d+,)?(?:[\d.]+,)?(?:\w+,)?(?:info|error|warn|debuginfo|create_nested|\w+:\w+)\b")
_FIELDS = re.compile(r"((?:[^,]*,){7}[^,]*),(?:\d|\s*$)")
"""Matches a record's fields from the engine to the problem. The next comma shows that it wasn't cut short."""
_MEMORY = re.compile(r"(src|wei|bia|dst|data|scale)[_:](\w+):\w*:(\w+):(\w*):(?:([\dx]+):)?\S*")
_OLD_ATTRIBUTE = re.compile(r"(\w+):('[^']*'|[^;]*);")
_GARBLED = "the line is cut short or garbled"


def read_log(lines: Iterable[str]) -> Source:
    """Return a layer for each distinct record in the log. Threads may have put two records on one line."""
    counts: Counter[tuple[str, str, str]] = Counter()
    first: dict[tuple[str, str, str], int] = {}
    others = 0
    for number, line in enumerate(lines, 1):
        records = list(filter(None, map(_record, MARK.split(line)[1:])))
        others += not records
        for record in records:
            counts[record] += 1
            first.setdefault(record, number)
    executed = any(operation == "exec" for _, operation, _ in counts)
    layers = []
    for record, times in counts.items():
        component, operation, fields = record
        row: Row | str
        if operation == "create" and executed:
            row = "it is a create line, and the log has exec lines"
        elif component != "primitive":
            row = f"it is from oneDNN's {component} API"
        else:
            row = row_or_reason(_read_fields, fields)
        name = f"line {first[record]}"
        layers.append(Layer(f"{name}: {fields.split(',')[-1]}" if fields else name, row, times))
    remarks = [f"{counted(others, 'other line')} with no primitive"] if others else []
    return Source("an ONEDNN_VERBOSE log", "record", layers, remarks)


def _record(text: str) -> tuple[str, str, str] | None:
    """Return a record's component, its operation and its fields, or `None` for a header or a diagnostic."""
    if not (start := _START.match(text)):
        return None if _REMARK.match(text) else ("primitive", "", "")
    fields = _FIELDS.match(text, start.end())
    component = start["component"] or "primitive"
    return component, start["operation"], fields[1] if fields and component == "primitive" else ""


def _read_fields(fields: str) -> Row:
    if not fields:
        raise LeftOut(_GARBLED)
    _, kind, _, direction, memories, attributes, auxiliary, problem = fields.split(",")
    whole = all(each.count(":") >= 4 for each in memories.split())
    if not (whole and re.fullmatch(r"undef|(for|back)ward\w*", direction)):
        raise LeftOut(_GARBLED)
    if "*" in problem:
        raise LeftOut("its sizes are given only at run time")
    settings = {"alg": kind} | dict(re.findall(r"(\w+):(\S*)", auxiliary))
    if mask := re.search(r"_mask(\d+)", memories):
        settings["mask"] = mask[1]
    if old := re.fullmatch(r"(?:b(\d+))?m(\d+)n(\d+)k(\d+)", problem):  # oneDNN 1's matmul
        batch, m, n, k = f"{old[1]}x" if old[1] else "", *old.groups()[1:]
        problem = f"{batch}{m}x{k}:{batch}{k}x{n}"
    kind, direction = kind.removesuffix("_v2"), direction if direction.startswith("backward") else "forward"
    try:
        return read_primitive(
            Primitive(
                kind, direction, _memories(memories), settings, _attributes(attributes), problem.strip()
            )
        )
    except BadProblem:
        raise LeftOut(_GARBLED) from None


def _memories(text: str) -> dict[str, Memory]:
    found: dict[str, Memory] = {}
    for match in filter(None, map(_MEMORY.fullmatch, text.split())):
        name, dtype, kind, tag, strides = match.groups()
        if kind == "sparse":
            raise LeftOut("it has a sparse tensor")
        memory = Memory(dtype, "any" if kind == "any" else tag, bool(strides))
        names = ("src", "dst") if name == "data" else ("wei",) if name == "src" and name in found else (name,)
        if dtype != "undef":
            found |= dict.fromkeys(names, memory)
    return found


def _attributes(text: str) -> dict[str, str]:
    pairs = re.findall(r"attr-([\w-]+):(\S*)", text) or _OLD_ATTRIBUTE.findall(text)
    return {name.replace("_", "-"): value.strip("'") for name, value in pairs}
