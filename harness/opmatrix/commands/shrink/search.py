"""The search: greedy, and over once no single simplification fails any more."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from opmatrix.commands.shrink.moves import Row, alternatives, complexity, simplifications
from opmatrix.matrix.model import Variant


@dataclass(frozen=True)
class Evidence:
    """What other values of one parameter did. Nothing is known of the values that weren't run."""

    failing: Sequence[Variant]
    """Those that failed in the same way."""
    passing: Variant | None
    """One that ran the same check to its end without this failure."""


@dataclass(frozen=True)
class Search:
    validate: Callable[[Sequence[Row]], list[Variant]]
    """The rows that are possible, and that the kernel takes."""
    fails: Callable[[Variant], bool | None]
    """`None` if the run shows neither, as when another fault gets in the way."""

    def descend(self, best: Variant) -> Iterator[Variant]:
        """Ever simpler workloads that fail."""
        improved = True
        while improved:
            improved, position = False, 0
            while (
                rows := next(itertools.islice(simplifications(best.row), position, None), None)
            ) is not None:
                simpler = (
                    each for each in self.validate(rows) if complexity(each.row) < complexity(best.row)
                )
                if found := next(filter(self.fails, simpler), None):
                    best, improved = found, True
                    yield best
                else:
                    position += 1

    def vary(self, best: Variant, key: str, choices: Sequence[object]) -> Evidence:
        """Runs other values of one parameter, until one of them ends the failure."""
        failing: list[Variant] = []
        for each in self.validate(list(alternatives(best.row, key, best.params[key], choices))):
            if each.workload in (best.workload, *(it.workload for it in failing)):
                continue
            if (fails := self.fails(each)) is False:
                return Evidence(failing, each)
            if fails:
                failing.append(each)
        return Evidence(failing, None)
