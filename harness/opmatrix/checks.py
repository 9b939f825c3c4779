"""What can go wrong with a case, and the excuses that a matrix can give."""

import datetime
from dataclasses import dataclass
from enum import StrEnum

from opmatrix.errors import Location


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


@dataclass(frozen=True)
class Finding:
    """A check that failed."""

    check: Check
    summary: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class KnownFailure:
    check: Check
    reason: str
    where: Location
    match: str = ""
    flaky_until: datetime.date | None = None
