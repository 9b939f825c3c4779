"""What one cell of the support table says about its cases."""

from collections.abc import Sequence
from dataclasses import dataclass

from opmatrix.base.outcome import Outcome
from opmatrix.results.legend import MARKS, RED, OutcomeCounts, tally
from opmatrix.results.records import CaseResult


@dataclass(frozen=True)
class Mark:
    glyph: str
    name: str
    meaning: str
    tone: str
    """The class that colours it on the page."""


def _mark(outcome: Outcome, name: str, meaning: str) -> Mark:
    return Mark(MARKS[outcome].glyph, name, meaning, outcome.label.split()[0])


PARTLY = Mark("◐", "partly supported", "The kernel declines some of the cases.", "partly")
_OF_OUTCOME = {
    outcome: _mark(outcome, name, meaning)
    for outcome, name, meaning in (
        (Outcome.FAILED, "failed", "A case was wrong, crashed or timed out."),
        (Outcome.NOT_RUN, "missing", "A case was planned, but was not run or has no result."),
        (Outcome.KNOWN_FAILURE, "known failure", "A case shows a recorded bug."),
        (Outcome.UNCHECKED, "unchecked", "A recorded bug kept all values of a case from being checked."),
        (Outcome.UNAVAILABLE, "unavailable", "A case was not run, because the machine can't run it."),
        (Outcome.COMPILED, "compiled only", "A case was built, but never executed."),
        (Outcome.EMULATED, "emulated", "A case ran under an emulator, and not on the hardware."),
        (Outcome.UNSUPPORTED, "unsupported", "The target has no such kernel, or it declines the cases."),
        (Outcome.PASSED, "passed", "Every case was executed on the hardware, and was right."),
    )
}
LEGEND = (_OF_OUTCOME[Outcome.PASSED], PARTLY, *list(_OF_OUTCOME.values())[:-1])
_NEVER_BUILT = {Outcome.UNSUPPORTED, Outcome.UNAVAILABLE, Outcome.NOT_RUN}


@dataclass(frozen=True)
class Cell:
    counts: OutcomeCounts
    marks: Sequence[Mark]
    """Every mark that applies, the most serious first."""
    numerics: Sequence[int]
    """The numbers of the notes on the numerics that its cases needed."""

    @property
    def red(self) -> bool:
        return any(each in self.counts for each in RED)

    @property
    def glyphs(self) -> str:
        return "".join(each.glyph for each in self.marks)

    @property
    def score(self) -> str:
        """How many of its cases passed. It is empty if no kernel was tried."""
        passed = self.counts.get(Outcome.PASSED, 0) + self.counts.get(Outcome.EMULATED, 0)
        total = sum(self.counts.values())
        if self.counts.keys() <= {*_NEVER_BUILT, Outcome.COMPILED}:
            return ""
        return f"{total:,}" if passed == total else f"{passed:,}/{total:,}"

    @property
    def words(self) -> str:
        return ", ".join(f"{count:,} {outcome.label}" for outcome, count in self.counts.items())


def cell_of(cases: Sequence[CaseResult], numerics: Sequence[int]) -> Cell:
    """`cases` holds the stand-ins of duplicates. A duplicate among them has lost its stand-in's result."""
    counts = tally(cases)
    if orphans := counts.pop(Outcome.DUPLICATE, 0):
        counts[Outcome.NOT_RUN] = counts.get(Outcome.NOT_RUN, 0) + orphans
    shown = counts.keys() | ({Outcome.EMULATED} if any(case.emulated for case in cases) else set())
    partly = Outcome.UNSUPPORTED in shown and not shown <= _NEVER_BUILT
    if len(shown) > 1:
        shown.discard(Outcome.PASSED)
    marks = [
        PARTLY if partly and it is Outcome.UNSUPPORTED else _OF_OUTCOME[it]
        for it in _OF_OUTCOME
        if it in shown
    ]
    return Cell(counts, marks, numerics)
