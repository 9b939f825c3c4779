"""Formats the matrix, and the summary of the import that is both printed and written at its top."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from opmatrix.base.project import SHARED, bundled
from opmatrix.commands.importing.tally import Names, Tally
from opmatrix.commands.output import inert
from opmatrix.results.causes.wording import flow
from opmatrix.results.summary import counted, sampled

_NAMES_WIDTH = 100


def account(tally: Tally) -> list[str]:
    lines = []
    for file, source in tally.sources.items():
        total, imported = sum(each.times for each in source.layers), tally.imported[file]
        counts = f"{imported:,} imported, {total - imported:,} left out"
        lines.append(f"{_quoted(file)} is {source.format} with {counted(total, source.unit)}: {counts}")
        lines += [f"  {remark}" for remark in source.remarks]
    lines += _by_reason("Left out", tally.left_out)
    lines += _by_reason("Imported with a difference (a layer may have several)", tally.differences)
    return list(map(inert, lines))


def matrix_text(tally: Tally, targets: Sequence[str], own_targets: Mapping[str, str]) -> str:
    """Return the matrix as YAML. `own_targets` maps an operator to a target that replaces `targets`."""
    lines = [*map(_comment, ["Written by `opmatrix import`.", "", *account(tally)]), ""]
    lines += ["targets:", *(f"  - {flow(each)}" for each in targets), ""]
    # Include every shared file, so that the matrix also works on any library that --matrix-target names.
    shared = sorted(each.stem.removesuffix(SHARED) for each in bundled("matrices").glob(f"*{SHARED}.yaml"))
    lines += ["# The known failures and numerics of the bundled kernels.", f"include: {flow(shared)}", ""]
    suites: dict[str, list[str]] = defaultdict(list)
    for name, variant in tally.variants.items():
        row = flow({"dtype": variant.workload.dtype, **variant.spelled})
        first, *others = map(_comment, _origins(tally.layers[name]))
        suites[variant.workload.op] += [f"      - {row}  {first}", *(f"          {each}" for each in others)]
    lines.append("suites:")
    for op, rows in suites.items():
        own = [f"    targets: {flow([own_targets[op]])}"] if op in own_targets else []
        lines += [f"  - op: {flow(op)}", *own, "    workloads:", *rows]
    return "\n".join([*lines, ""])


def _by_reason(title: str, reasons: Mapping[str, Names]) -> Iterator[str]:
    if reasons:
        yield from ("", f"{title}:")
    for reason, names in sorted(reasons.items(), key=lambda each: -each[1].total()):
        yield f"{names.total():>8,}  {reason}  ({sampled(map(_quoted, names), len(names), most=1)})"


def _origins(layers: Mapping[tuple[str, ...], Names]) -> Iterator[str]:
    """Name every layer of a row, in as many lines as that takes. Any differences follow their layers."""
    for differences, names in sorted(layers.items()):
        line = ""
        for name, times in names.items():
            word = _quoted(name) + (f" {times:,} times" if times > 1 else "")
            if line and len(line) + len(word) > _NAMES_WIDTH:
                yield f"{line},"
                line = ""
            line += f", {word}" if line else word
        yield f"{line}; but {'; '.join(differences)}" if differences else line


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _comment(text: str) -> str:
    """Make a one-line YAML comment of a user's text, which the audit can't read as `# opmatrix: accept`."""
    return "# " + re.sub(r"(?i)#(?=\s*opmatrix)", r"\\x23", inert(text)) if text else "#"
