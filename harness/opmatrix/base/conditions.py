"""The conditions under which a case's kernel is launched again. `docs/conditions.md` describes each."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from opmatrix.base.checks import MEMORY_CHECKS, Check
from opmatrix.base.errors import InputError, unknown

EMPTY = "empty"
_ACCEPTABLE = (*sorted(map(str, MEMORY_CHECKS)), EMPTY)


def output_labels(names: Collection[str]) -> list[str]:
    """Return the words by which messages name each of an operator's outputs."""
    return [f"the output {name}" for name in names] if len(names) > 1 else ["the output"]


def accepted_words(accepts: object) -> frozenset[str]:
    """Validate a kernel's `accepts=`, which is one word or several, and return it as a set."""
    if isinstance(accepts, Mapping) or not isinstance(accepts, Iterable):
        raise InputError(f"accepts= takes a set of these words: {', '.join(_ACCEPTABLE)}")
    words = frozenset(map(str, [accepts] if isinstance(accepts, str) else accepts))
    if strange := words.difference(_ACCEPTABLE):
        raise InputError(unknown("word", min(strange), _ACCEPTABLE, "accepts="))
    return words


class View(StrEnum):
    """A way to place a tensor in memory. Each value completes a phrase such as "with the weight ..."."""

    SPACED = "in every second element of a larger array"
    WINDOW = "as a window into a larger array"
    TRANSPOSED = "stored with the axes reversed"
    CHANNELS_LAST = "stored with axis 1 innermost"
    UNALIGNED = "one element past an aligned address"
    SHARED = "and the output in the same memory"


@dataclass(frozen=True)
class LaunchCondition:
    check: Check
    view: View | None = None
    tensors: tuple[str, ...] = ()
    """The names of the tensors that are laid out as `view`. The others are dense and aligned."""
    threads: int = 0
    """The number of threads, if it isn't the worker's own."""

    def __str__(self) -> str:
        """Describe the condition, in words that can end a finding's summary."""
        if self.view:
            *others, last = self.tensors
            return f"with {', '.join(others)}{' and ' * bool(others)}{last} {self.view}"
        if self.check is Check.REPEAT:
            return "when the same inputs are launched again"
        threads = f"on {self.threads} thread{'s' * (self.threads > 1)}"
        return f"in its first launch in another worker, {threads}" if self.check is Check.COLD else threads
