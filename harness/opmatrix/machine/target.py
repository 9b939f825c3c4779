"""A target as declared, and as resolved against a host."""

import hashlib
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

Value = str | tuple[str, ...]

# In a label these speak for themselves, and come first.
_BARE = ("device", "mtriple", "mcpu", "mattr", "arch")


@dataclass(frozen=True)
class Target:
    """The canonical value of a target: all its spellings compare equal."""

    kind: str
    options: tuple[tuple[str, Value], ...] = ()
    """Sorted by name."""

    def text(self, name: str) -> str:
        return ",".join(self.words(name))

    def words(self, name: str) -> tuple[str, ...]:
        value = dict(self.options).get(name, ())
        return (value,) if isinstance(value, str) else value

    def updated(self, **options: Value) -> "Target":
        """With these options set; an empty value removes one."""
        merged = dict(self.options) | options
        return Target(self.kind, tuple(sorted(item for item in merged.items() if item[1])))

    def config(self, types: Mapping[str, str]) -> dict[str, object]:
        """TVM's dict form. `types` has the type of each option that TVM knows for this kind."""
        convert: dict[str, Callable[[Any], object]] = {"int": int, "bool": "true".__eq__, "Array<str>": list}
        options = {
            name: convert.get(types[name], str)(value) for name, value in self.options if name in types
        }
        return {"kind": self.kind, **options}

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
    """Where a bundle holds a case's code."""

    bundle: str
    folder: str
    entry: str


@dataclass(frozen=True)
class Resolved:
    """What a target means on one host."""

    target: Target
    """Leaves nothing to the host, so it means the same on every machine."""
    arch: str
    backend: str = ""
    """The module under `backends` that builds and launches its cases."""
    kernel: str = ""
    """A Python kernel's target, or a TVM kernel's name."""
    needs: frozenset[str] = frozenset()
    identity: str = ""
    """Equal for targets that give the same code."""
    unavailable: str = ""
    """The cause and the remedy, if the host can't run it."""
    compile_only: str = ""
    """The same, if the host can compile it and no more."""
    emulator: tuple[str, ...] = ()
    """The command under which it runs, if this CPU can't run it."""
    portable: bool = False
    """The launcher can run its code, so nothing but a CPU is needed: a real one or QEMU's."""
    packed: Packed | None = None
    mistake: str = ""
    """The cause and the remedy, if it names a file that no host could use. Its cases then fail."""
    operators: frozenset[str] = frozenset()
    """For a compiled library, the names of all operators. None of them is a misspelling of another."""
    listed_for: frozenset[str] = frozenset()
    """The operators for which a matrix lists a compiled library. It must export at least one of them."""
