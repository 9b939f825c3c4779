"""Hand-written tests, and what becomes of each on one host."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from opmatrix.base.errors import Location
from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.plan import Elsewhere, Requirement, Shard

if TYPE_CHECKING:  # every matrix run imports this file
    from opmatrix.planning.marked.prerequisites import Prerequisite

_NO_TARGET = Declared(Target(""), "", Location(""))
_UNRESOLVED = Resolved(_NO_TARGET.target, "")


@dataclass(frozen=True)
class PlannedTest:
    """One of pytest's items that isn't a case, whether or not it has one of our markers."""

    id: str
    position: int
    """Its index among the run's tests. Node ids can repeat, for files outside the rootdir."""
    file: str
    name: str
    """The name that decides the test's shard. It is the same on every machine and for every target."""
    work: int
    prerequisites: tuple["Prerequisite", ...] = ()
    where: Location | None = None
    """The first line of a marked test."""
    declared: Declared = _NO_TARGET
    """Its spelling is empty if the test takes no target."""
    resolved: Resolved = _UNRESOLVED
    preference: tuple[int, ...] = ()
    """Among duplicates, the test with the lowest value runs."""
    named: bool = False
    """Whether the command line gives its whole node id."""
    status: Outcome = Outcome.RUN
    reason: str = ""
    stand_in: str = ""
    elsewhere: Elsewhere | None = None
    ceded_to: tuple[str, ...] = ()
    """The other jobs that this job relies on to collect the test."""
    may_check_nothing: ClassVar[bool] = False

    @property
    def marked(self) -> bool:
        return bool(self.declared.spelling or self.prerequisites)

    @property
    def kept(self) -> bool:
        """Whether the test stays in pytest's session, to be run or skipped."""
        return not self.elsewhere and self.status in {Outcome.RUN, Outcome.SKIPPED}


@dataclass(frozen=True)
class MarkedPlan:
    """Every test that pytest's filters have left, including those of other jobs and shards."""

    tests: tuple[PlannedTest, ...]
    requirements: tuple[Requirement, ...] = ()
    job: str = ""
    shard: Shard | None = None
    filtered: tuple[str, ...] = ()
    """The ids of the marked tests that those filters have dropped."""

    @property
    def own(self) -> list[PlannedTest]:
        return [each for each in self.tests if not each.elsewhere]
