"""Phrases that several kinds of finding share."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from opmatrix.base.errors import Location
from opmatrix.machine.target import Target


def joined(names: Iterable[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def seen_from(here: Location, there: Location) -> str:
    return f"line {there.line}" if here.source == there.source else str(there)


def excluding(excluded: Target, dtypes: Mapping[tuple[str, str], Iterable[str]]) -> str:
    """Writes the `exclude` entries to add. `dtypes` is keyed by operator and architecture (or `""`)."""
    ops: dict[tuple[str, str], list[str]] = {}
    for (op, arch), names in dtypes.items():
        ops.setdefault((_one_or_list(sorted(names)), arch), []).append(op)
    target = str(excluded)
    target = target if re.fullmatch(r"[\w =+./-]+", target) else json.dumps(target)
    filters = [
        f"{{target: {target}, op: {_one_or_list(names)}, dtype: {dtype}{arch and f', arch: {arch}'}}}"
        for (dtype, arch), names in ops.items()
    ]
    return f"add to exclude: [{', '.join(filters)}]"


def _one_or_list(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"
