"""The glyph and the explanation of each outcome, so that a reader needn't rely on colour."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from opmatrix.base.outcome import Outcome
from opmatrix.results.records import CaseResult


class LegendEntry(NamedTuple):
    glyph: str
    meaning: str


MARKS = {
    Outcome.FAILED: LegendEntry("✗", "wrong, crashed or timed out"),
    Outcome.NOT_RUN: LegendEntry("?", "planned, and never reported"),
    Outcome.PASSED: LegendEntry("✓", "executed and checked"),
    Outcome.EMULATED: LegendEntry("≈", "passed, under an emulator"),
    Outcome.KNOWN_FAILURE: LegendEntry("K", "failed as the matrix expects"),
    Outcome.UNCHECKED: LegendEntry("U", "failed as the matrix expects, and no value was checked"),
    Outcome.COMPILED: LegendEntry("C", "built, and not executed"),
    Outcome.DUPLICATE: LegendEntry("=", "the same code ran as another case"),
    Outcome.UNAVAILABLE: LegendEntry("∅", "that machine can't run it"),
    Outcome.UNSUPPORTED: LegendEntry("\N{EN DASH}", "the kernel declines it"),
}
RED = (Outcome.FAILED, Outcome.NOT_RUN)
OutcomeCounts = dict[Outcome, int]


def tally(cases: Iterable[CaseResult]) -> OutcomeCounts:
    """Counts the cases by outcome, in the legend's order, and leaves out the zeros."""
    counts = Counter(each.shown_as for each in cases)
    return {each: counts[each] for each in MARKS if counts[each]}
