"""What a command line asks the planner for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from opmatrix.base.errors import Location
from opmatrix.matrix.model import Declared
from opmatrix.planning.plan import Mode, Shard

MOST_EXPLORED = 100_000


@dataclass(frozen=True)
class Request:
    """The options that select cases and hand-written tests, from pytest or from an `opmatrix` command."""

    cwd: Path
    """The folder that relative paths start from."""
    option_prefix: str
    """How messages spell an option: `--matrix-` under pytest, and `--` under `opmatrix plan`."""
    matrices: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    """Node ids, which narrow their matrix to these cases in either mode."""
    mode: Mode = Mode.FULL
    targets: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    resolve: str | None = None
    """The resolved target on which the cases in `ids` must run, whatever the host would choose."""
    profile: str | None = None
    workers: int = 1
    emulate: bool = False
    emulated_cpu: str = ""
    """QEMU's CPU model. Giving one implies `emulate`."""
    packing: bool = False
    """Whether the plan is for writing a bundle, so that this machine need not be able to run `targets`."""
    bundle: str = ""
    """The path of a bundle, whose cases take the place of the project's matrices."""
    job: str | None = None
    on_job_host: bool = False
    """Whether to plan for the host that the job promises, in place of this machine."""
    shard: Shard | None = None
    beside_tests: bool = False
    """Whether hand-written tests run too, so that a required target need have no case."""
    seed: int = 0
    explore: int = 0
    """How many workloads to draw from the seed for each operator."""
    count_beyond: bool = False
    """Whether a fast plan counts, in `Plan.beyond`, the cases that only full mode has."""
    list_beyond: bool = False
    """Whether it lists them in `Plan.omitted` instead, so that they can be filtered. That takes longer."""
    explain: bool = False
    """Whether `Plan.omitted` lists every case that is left out. A node id may then name such a case."""
    remembered: bool = False
    """Whether a bare `pytest --lf` took this request from an earlier run."""

    @cached_property
    def given(self) -> list[Declared]:
        """The targets of `--matrix-target`, parsed."""
        return self._parsed(self.targets, "target")

    @cached_property
    def demanded(self) -> list[Declared]:
        """The targets of `--matrix-require`, parsed."""
        return self._parsed(self.required, "require")

    def _parsed(self, spellings: tuple[str, ...], option: str) -> list[Declared]:
        from opmatrix.matrix.load import declare  # here, since it would bring pydantic into pytest's process

        return [declare(each, Location(f"{self.option_prefix}{option}")) for each in spellings]
