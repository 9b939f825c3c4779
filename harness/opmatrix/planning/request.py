"""What the user asked to plan."""

from dataclasses import dataclass
from pathlib import Path

from opmatrix.planning.plan import Mode, Shard


@dataclass(frozen=True)
class Request:
    cwd: Path
    """What relative paths start from."""
    option_prefix: str
    """For messages: `--matrix-` under pytest, `--` under `opmatrix plan`."""
    matrices: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    """Node ids. They narrow their matrix to these cases, whatever the mode."""
    mode: Mode = Mode.FULL
    targets: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    resolve: str | None = None
    """What the target of the cases in `ids` must be taken to mean."""
    profile: str | None = None
    workers: int = 1
    emulate: bool = False
    emulated_cpu: str = ""
    """QEMU's model, which implies `emulate`."""
    packing: bool = False
    """The plan is for a bundle, so the CPUs that `targets` need may be elsewhere."""
    job: str | None = None
    on_job_host: bool = False
    """The plan is for the host that the job promises, in place of this machine."""
    shard: Shard | None = None
    beside_tests: bool = False
    """Hand-written tests run too, so a required target may be theirs alone."""
