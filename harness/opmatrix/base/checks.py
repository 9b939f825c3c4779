"""The checks that a case can fail, and the known failures by which a matrix can excuse that."""

import datetime
from dataclasses import dataclass, fields
from enum import StrEnum

from opmatrix.base.errors import Location
from opmatrix.base.picture import Picture


class Check(StrEnum):
    EXACT = "exact"
    RANDOM = "random"
    SPECIAL = "special"
    EXHAUSTIVE = "exhaustive"
    SIGNATURE = "signature"
    INPUTS = "inputs"
    BOUNDS = "bounds"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"


VALUE_CHECKS = frozenset({Check.EXACT, Check.RANDOM, Check.SPECIAL, Check.EXHAUSTIVE})
"""The checks that compare an output with the reference."""
PLAIN_CHECKS = frozenset({Check.EXACT, Check.RANDOM})
"""The checks on ordinary numbers. A case that fails both, beyond any known limits, skips the others."""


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


@dataclass(frozen=True)
class Allowance:
    """The limits of a known failure: which output elements may be wrong, and what they may hold.

    An element must meet both `inputs` and `reference`, and hold what one of the other fields allows.
    A set of numbers is kept as its text, such as `("nan", "0..1e-5")`, because NaN isn't equal to itself.
    `matrix/within.py` describes each field.
    """

    inputs: tuple[tuple[str, tuple[str, ...]], ...] = ()
    reference: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    absolute: float = 0.0
    relative: float = 0.0
    halved: str = ""
    int8_pairs: str = ""
    nan_in_max: str = ""
    non_finite: str = ""
    subnormals: str = ""

    def __str__(self) -> str:
        """Return the allowance as a matrix would write it."""

        def listed(numbers: tuple[str, ...]) -> str:
            return numbers[0] if len(numbers) == 1 else f"[{', '.join(numbers)}]"

        inputs = ", ".join(f"{name}: {listed(numbers)}" for name, numbers in self.inputs)
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        values["inputs"] = inputs and f"{{{inputs}}}"
        words = (
            f"{name}: {listed(value) if isinstance(value, tuple) else value}"
            for name, value in values.items()
            if value
        )
        return f"{{{', '.join(words)}}}"


@dataclass(frozen=True)
class KnownFailure:
    check: Check
    reason: str
    where: Location
    match: tuple[str, ...] = ()
    flaky_until: datetime.date | None = None
    bundled: bool = False
    """True if a bundled matrix lists it. It then applies only to the bundled kernels."""
    within: tuple[Allowance, ...] = ()
    """The limits, of which any one may apply. With none, any failure that `matches` is excused."""

    def matches(self, finding: Finding) -> bool:
        """Whether the finding is of this entry's check and has its `match`, whatever the limits say."""
        text = "\n".join((finding.summary, *finding.details))
        return self.check is finding.check and any(each in text for each in self.match or [""])

    def excuses(self, finding: Finding) -> bool:
        """Whether this entry excuses a finding. Only the oracle can test limits, so it marks the finding."""
        return finding.excuse == self if self.within else self.matches(finding)

    def __str__(self) -> str:
        return f"{self.check}: {self.reason}"
