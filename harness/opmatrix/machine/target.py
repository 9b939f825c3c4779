"""The records of a target: as a user declares it, and as it is resolved against a host."""

import hashlib
import re
import shlex
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

Value = str | tuple[str, ...]

# In a case id, these options come first, and appear without their names.
_BARE = ("device", "mtriple", "mcpu", "mattr", "arch")


@dataclass(frozen=True)
class Target:
    """A target's kind and options in canonical form, so that all its spellings compare equal."""

    kind: str
    options: tuple[tuple[str, Value], ...] = ()
    """The name and value of each option, sorted by name."""

    def text(self, name: str) -> str:
        """Return an option's value, or "" if it isn't set. A list is joined by commas."""
        return ",".join(self.words(name))

    def words(self, name: str) -> tuple[str, ...]:
        """Return an option's values, of which there are none if it isn't set."""
        value = dict(self.options).get(name, ())
        return (value,) if isinstance(value, str) else value

    def updated(self, **options: Value) -> "Target":
        """Return a copy with these options set. An empty value removes its option."""
        merged = dict(self.options) | options
        return Target(self.kind, tuple(sorted(item for item in merged.items() if item[1])))

    def __str__(self) -> str:
        return _spelled(self)

    @property
    def label(self) -> str:
        """The target's part of a case id."""
        words = [self.kind]
        for name in _BARE:
            for word in self.words(name):
                words.append(re.sub(r"^-", "no_", word.removeprefix("+")) if name == "mattr" else word)
        words += ["_".join((name, *self.words(name))) for name, _ in self.options if name not in _BARE]
        label = "-".join(words)
        safe = re.sub(r"[^A-Za-z0-9_.-]+", "_", label)[:100]
        return label if safe == label else f"{safe}-{hashlib.sha256(str(self).encode()).hexdigest()[:6]}"


@lru_cache
def _spelled(target: Target) -> str:
    options = (shlex.quote(f"-{name}={target.text(name)}") for name, _ in target.options)
    return " ".join([target.kind, *options])


@dataclass(frozen=True)
class Packed:
    """The place of a case's code in a bundle: the bundle's path, the folder in it, and the function."""

    bundle: str
    folder: str
    entry: str


class Cost(NamedTuple):
    """Estimates of a backend's speed on one core and of its memory. The defaults suit a prebuilt library."""

    build: int = 12
    """The milliseconds that a case takes whatever its size, such as for compiling its kernel."""
    products: int = 7_000_000
    """The multiplications that fit in a millisecond, counting all of a case's launches and references."""
    widens: bool = False
    """Whether the backend makes float32 copies of 16-bit tensors, so that a large case needs more memory."""


@dataclass(frozen=True)
class Resolved:
    """What a target means on one host, and whether it can run there. `Backend.resolve` returns one."""

    target: Target
    """The target with no option left to the host, so that it means the same on every machine."""
    arch: str
    needs: frozenset[str] = frozenset()
    """The CPU features that its code needs."""
    identity: str = ""
    """A string that is equal for targets that give the same code."""
    unavailable: str = ""
    """The cause and the remedy, if the host can't run the target."""
    compile_only: str = ""
    """The cause and the remedy, if the host can compile for the target but can't run the code."""
    mistake: str = ""
    """The cause and the remedy, if the target names a file that no host could use. Its cases then fail."""
    files: tuple[str, ...] = ()
    """The files under test that its options name. The results record their digests."""
    worker: str = ""
    """A key for the worker process. Targets of one backend share a worker if their keys are equal."""
    portable: bool = False
    """True if the code needs nothing but a CPU, so that an emulator can run it."""
    processor: tuple[str, ...] = ()
    """The processor that runs the code, architecture first. The audit compares code only on equal ones."""

    # The planner fills in the rest.
    backend: str = ""
    module: str = ""
    """The module that registers the backend."""
    kernel: str = ""
    """The name of the kernels to use: the value of `-kernel=`, or a Python kernel's target."""
    thread_variables: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    cost: Cost = field(default_factory=Cost)
    emulator: tuple[str, ...] = ()
    """The command under which the code runs, if this CPU can't run it."""
    packed: Packed | None = None
    operators: frozenset[str] = frozenset()
    """For a backend that has its own kernels, the names of all operators."""
    listed_for: frozenset[str] = frozenset()
    """For a backend that has its own kernels, the operators for which a matrix lists this target."""

    @property
    def session(self) -> tuple[object, ...]:
        """A key that is equal for the cases that one session of the backend can run."""
        bundle = self.packed and self.packed.bundle
        return self.backend, self.target, self.emulator, bool(self.compile_only), bundle
