"""Words the edit that removes a target's redundant cases, and no others."""

from collections.abc import Iterable, Sequence

from opmatrix.commands.audit.prove.claims import key_of
from opmatrix.commands.audit.prove.entries import ListedTarget, pair_of, spelling_of
from opmatrix.machine.needs import listed
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.wording import excluding


def for_twin(
    entry: ListedTarget, ours: Sequence[PlannedCase], theirs: Sequence[PlannedCase], twin: str
) -> str:
    """Word the edit that removes the cases in `ours`, whose code the twin's cases in `theirs` also have."""
    spelling, covered = spelling_of(ours), set(map(key_of, ours))
    needed = [each for each in entry.cases if key_of(each) not in covered]
    edit = _exclude(entry, ours, needed, twin) if needed else f"drop {spelling}"
    if extra := _needs(theirs) - _needs(ours):
        return f"{edit}; or keep it in place of {twin}, which runs only on CPUs with {listed(extra)}"
    return edit


def _exclude(
    entry: ListedTarget, ours: Sequence[PlannedCase], needed: Sequence[PlannedCase], twin: str
) -> str:
    needed_archs: dict[tuple[str, str], set[str]] = {}
    for each in needed:
        needed_archs.setdefault(pair_of(each), set()).add(each.resolved.arch)
    dtypes: dict[tuple[str, str], dict[str, None]] = {}
    in_part: dict[str, None] = {}
    for each in ours:
        (op, dtype), arch = pair_of(each), each.resolved.arch
        if arch in (archs := needed_archs.get((op, dtype), set())):
            in_part[f"{op} {dtype}"] = None
        else:
            dtypes.setdefault((op, arch if archs else ""), {})[dtype] = None
    edits = [excluding(entry.target, dtypes)] if dtypes else []
    if in_part:
        edits.append(
            f"for {', '.join(in_part)} it also has cases that {twin} lacks, "
            "so take it off only the rows that both have"
        )
    return "; ".join(edits)


def _needs(cases: Iterable[PlannedCase]) -> set[str]:
    return {name for each in cases for name in each.resolved.needs | each.case.declared.requires}
