"""Brings a line that an earlier release wrote, in format 1, to the form that a run writes today."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from opmatrix.base.checks import VALUE_CHECKS, Check
from opmatrix.base.symptom import FLUSHED, NOT_INFINITE, NOT_NAN, ORDINARY, WRONG
from opmatrix.results.records import CaseResult

_CAVEATS = {
    "planned": "nothing lists the plan of {}, so a case that a filter dropped wouldn't show",
    "tested": "nothing says which code was tested in {}",
}


def migrate(line: dict[str, Any], cases: Sequence[CaseResult]) -> tuple[dict[str, Any], list[str]]:
    """Returns the line with the keys that it lacks, and notes on what a report then can't prove.

    `cases` come from the earlier lines, and `{}` in a note stands for the file. `line` isn't validated yet.
    A missing key that isn't named here gets its field's default, which says that nothing was recorded.
    """
    added: dict[str, Any] = {}
    caveats = []
    match line:
        case {"type": "run" | "start" as kind}:
            host = line.get("host")
            found = host.get("libraries") if isinstance(host, dict) else None
            # Before backends named their own compilers and drivers, these were the only ones.
            compilers = {it: found[it] for it in ("tvm", "llvm") if isinstance(found, dict) and it in found}
            added = {"compilers": compilers, "drivers": ["cuda driver", "opencl"]}
            added |= {"job": None, "shard": None, "attempt": 1}
            caveats = [note for key, note in _CAVEATS.items() if kind == "run" and key not in line]
            with suppress(AttributeError, KeyError, TypeError):  # `shares` counted by matrix, job and target
                counts = [each for matrix in line["origin"]["shares"].values() for each in matrix.items()]
                targets = {
                    job: [it for name, each in counts if name == job for it in each] for job, _ in counts
                }
                line = line | {"origin": line["origin"] | {"targets": targets}}
        case {"outcome": "duplicate", "op": op, "params": params, "reason": str(reason)}:
            if "duplicate_of" not in line:  # only its reason names the target that ran in its place
                target = reason.removeprefix("the same code as ").rpartition(", which ")[0]
                code = op, params, target.partition(" in the matrix ")[0]
                twins = (each.id for each in cases if (each.op, each.params, each.target) == code)
                added = {"duplicate_of": next(twins, None)}
        case {"outcome": "failed", "reason": str(reason)} if "findings" not in line:
            added = {"findings": list(_findings_in(reason))}
        case {"type": "end"}:
            added = {"seconds": sum(each.seconds for each in cases), "problems": []}
            added |= {key: {} for key in ("counts", "libraries", "tests", "tested")}
    return added | line, caveats


def _findings_in(reason: str) -> Iterator[dict[str, str]]:
    """Reads the findings from a failed case's reason, which has no sizes."""
    parts = re.split(rf"(?:^|; )({'|'.join(Check)}): ", reason)
    for check, summary in zip(parts[1::2], parts[2::2], strict=True):
        finding = {"check": check, "summary": summary}
        if check in VALUE_CHECKS:
            kind = re.search(r" on (\S+) inputs", summary)
            fault = next((each for each in (FLUSHED, NOT_NAN, NOT_INFINITE) if each in summary), WRONG)
            finding |= {"input_kind": kind[1] if kind else ORDINARY, "fault": fault}
        yield finding
