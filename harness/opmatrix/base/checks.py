"""The checks that a case can fail, and the known failures by which a matrix can excuse that."""

import datetime
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum

from opmatrix.base.errors import Location
from opmatrix.base.numerics import Numerics
from opmatrix.base.picture import Picture
from opmatrix.base.symptom import Symptom


class Check(StrEnum):
    EXACT = "exact"
    RANDOM = "random"
    SPECIAL = "special"
    EXHAUSTIVE = "exhaustive"
    REPEAT = "repeat"
    STRIDED = "strided"
    UNALIGNED = "unaligned"
    IN_PLACE = "in_place"
    THREADS = "threads"
    COLD = "cold"
    SIGNATURE = "signature"
    INPUTS = "inputs"
    BOUNDS = "bounds"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"


VALUE_CHECKS = frozenset({Check.EXACT, Check.RANDOM, Check.SPECIAL, Check.EXHAUSTIVE})
"""The checks that make inputs of their own, and compare the outputs with the reference."""
MEMORY_CHECKS = frozenset({Check.STRIDED, Check.UNALIGNED, Check.IN_PLACE})
"""The conditions that a kernel gets only if it accepts them."""
CONDITION_CHECKS = MEMORY_CHECKS | {Check.REPEAT, Check.THREADS, Check.COLD}
"""The checks that launch a case's ordinary inputs again, in another way."""
OUTPUT_CHECKS = VALUE_CHECKS | CONDITION_CHECKS
PLAIN_CHECKS = frozenset({Check.EXACT, Check.RANDOM})
"""The checks on ordinary numbers. If known failures with no limits excuse both, the others are skipped."""
ORDINARY_CHECKS = PLAIN_CHECKS | CONDITION_CHECKS
STAGE_PATTERN = r"\(?(on the inputs of the \w+ check|while building the kernel|while starting)\)?"
"""Matches the words in a finding's summary that name the stage at which the case failed."""
ENDING_PATTERN = r"SIG\w+|status \d+"
"""The words in a crash's summary that say how the process ended."""


@dataclass(frozen=True)
class Finding:
    """A check that failed."""

    check: Check
    summary: str
    details: tuple[str, ...] = ()
    theme: str = ""
    """The kind of input that failed the check, or the kind of exception. It tells two faults apart."""
    picture: Picture | None = None
    excuse: "KnownFailure | None" = None
    """The known failure whose `within` allows every element that this finding describes."""
    symptom: Symptom | None = field(default=None, compare=False)
    """The finding in structured form, for the results file and for grouping failures."""
    also_matched: str = ""
    """Hidden text that a known failure's `match` can also find. It compares the error with its bound."""

    @property
    def key(self) -> tuple[Check, str, "KnownFailure | None"]:
        """A key that is equal for findings that show the same fault in different trials."""
        return self.check, self.theme, self.excuse

    def on(self, input_kind: str) -> "Finding":
        """Return a copy that records its kind of input. This is for findings that compare no values."""
        return replace(self, symptom=Symptom(self.check, self.summary, input_kind))

    def under(self, condition: str) -> "Finding":
        """Return a copy whose summary ends with a description of the launch's condition."""
        symptom = self.symptom and replace(self.symptom, check=self.check, condition=condition)
        return replace(self, summary=f"{self.summary}, {condition}", symptom=symptom)


@dataclass(frozen=True)
class Allowance(Numerics):
    """The limits of a known failure: which output elements may be wrong, and what they may hold.

    An element must meet all of the first five fields, and hold what the others or the numerics allow.
    A set of numbers is kept as its text, such as `("nan", "0..1e-5")`, because NaN isn't equal to itself.
    `matrix/within.py` describes each field.
    """

    input_kind: tuple[str, ...] = ()
    inputs: tuple[tuple[str, tuple[str, ...]], ...] = ()
    reference: tuple[str, ...] = ()
    first: tuple[tuple[str, int], ...] = ()
    last: tuple[tuple[str, int], ...] = ()
    output: tuple[str, ...] = ()
    relative: float = 0.0
    of_largest: float = 0.0
    halved: str = ""
    non_finite: str = ""

    def __str__(self) -> str:
        """Return the allowance as a matrix would write it."""

        def text(value: object) -> str:
            if not isinstance(value, tuple):
                return str(value)
            if isinstance(value[0], tuple):
                return f"{{{', '.join(f'{key}: {text(item)}' for key, item in value)}}}"
            return value[0] if len(value) == 1 else f"[{', '.join(value)}]"

        return text(tuple((it.name, value) for it in fields(self) if (value := getattr(self, it.name))))


class Happens(StrEnum):
    """Where a known failure must show, so that it isn't stale."""

    ALWAYS = "always"
    """The failure must show in each of the entry's cases."""
    SOMETIMES = "sometimes"
    """The failure must show in at least one case of every whole run."""
    RARELY = "rarely"
    """The failure must show in at least one case of every whole run in full mode."""


@dataclass(frozen=True)
class KnownFailure:
    """One check of an entry under `known_failures`. An entry that lists several checks gives one for each."""

    check: Check
    reason: str
    where: Location
    match: tuple[str, ...] = ()
    flaky_until: datetime.date | None = None
    bundled: bool = False
    """True if a bundled matrix lists it. It then applies only to the bundled kernels."""
    within: tuple[Allowance, ...] = ()
    """The alternative limits of the fault. If there are none, every finding that `matches` is excused."""
    happens: Happens = Happens.ALWAYS
    number: int = 0
    """The entry's place in its file's list, which tells apart the entries on one line."""
    matrices: tuple[str, ...] = ()
    """For a rare failure in a shared file, the matrices that a run needs before the entry can be stale."""
    input_kind: tuple[str, ...] = ()
    """The kinds of input on which the failure is excused. If empty, it is excused on every kind."""

    @property
    def entry(self) -> tuple[Location, int]:
        return self.where, self.number

    def matches(self, finding: Finding) -> bool:
        """Whether the finding fits this entry's check, kinds of input and `match`. Limits aren't tested."""
        kind = finding.symptom.input_kind.lower() if finding.symptom else ""
        if self.input_kind and kind not in map(str.lower, self.input_kind):
            return False
        text = "\n".join((finding.summary, *finding.details, finding.also_matched))
        return self.check is finding.check and any(each in text for each in self.match or [""])

    def excuses(self, finding: Finding) -> bool:
        """Whether this entry excuses a finding.

        Only the oracle can test an entry's limits, so it records its answer in the finding's `excuse`.
        """
        return finding.excuse == self if self.within else self.matches(finding)

    def __str__(self) -> str:
        return f"{self.check}: {self.reason}"
