"""Finds the intermittent known failures that showed in no case of a whole run, and so are stale."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from opmatrix.base.checks import Happens
from opmatrix.planning.plan import Mode
from opmatrix.results.records import CaseResult, Sighting
from opmatrix.results.summary import counted


def vanished(
    runs: Iterable[tuple[str, Sequence[CaseResult]]], matrices: Iterable[str]
) -> dict[Sighting, int]:
    """Count the cases of each entry that showed in none of them. Each run comes with its mode.

    The runs together must hold every case that their modes have of these matrices.
    """
    absent: Counter[Sighting] = Counter()
    undecided, had = set(), set(matrices)
    for mode, cases in runs:
        for each in (it for case in cases for it in case.intermittent):
            entry = replace(each, happened=False)
            absent[entry] += 1
            if each.happened or (each.happens is Happens.RARELY and mode != Mode.FULL):
                undecided.add(entry)
    return {it: count for it, count in absent.items() if it not in undecided and had.issuperset(it.matrices)}


def stale_problems(entries: dict[Sighting, int]) -> list[str]:
    return [
        f"{each.where} lists a stale known failure, which none of its {counted(count, 'case')} has: "
        f"{each.reason}; remove it, narrow it or lift it"
        for each, count in entries.items()
    ]
