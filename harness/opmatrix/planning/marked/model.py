"""Hand-written tests, and what becomes of each on one host."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from opmatrix.base.errors import Location
from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import Declared
from opmatrix.planning.plan import Elsewhere, Requirement, Shard

if TYPE_CHECKING:  # every matrix run imports this file
    from opmatrix.planning.marked.conditions import Condition


@dataclass(frozen=True)
class Entry:
    """One of pytest's items, marked or not."""

    id: str
    file: str
    name: str
    """Decides its shard. It is the same on every machine, and for each of a test's targets."""
    work: int
    """Equal for items that differ only by their target."""
    declared: Declared | None = None
    conditions: tuple["Condition", ...] = ()
    preference: tuple[int, ...] = ()
    """Of duplicates, the least runs."""
    named: bool = False
    """The command line gives its whole node id."""
    identity: str = ""
    status: Outcome = Outcome.RUN
    reason: str = ""
    stand_in: str = ""
    """For a duplicate, the id of the test that runs in its place."""
    elsewhere: Elsewhere | None = None
    ceded_to: tuple[str, ...] = ()
    """The other jobs that this one relies on to collect it."""
    where: Location | None = None
    """The first line of a marked test."""

    @property
    def marked(self) -> bool:
        return bool(self.declared or self.conditions)

    @property
    def kept(self) -> bool:
        """Whether pytest gets it, to run or to skip."""
        return not self.elsewhere and self.status in {Outcome.RUN, Outcome.SKIPPED}


@dataclass(frozen=True)
class Roster:
    """Every test that pytest's filters have left."""

    entries: tuple[Entry, ...]
    requirements: tuple[Requirement, ...] = ()
    job: str = ""
    shard: Shard | None = None
    filtered: tuple[str, ...] = ()
    """The ids of the marked tests that those filters have dropped."""

    @property
    def own(self) -> list[Entry]:
        return [each for each in self.entries if not each.elsewhere]
