"""Searches greedily for a simpler failing row, until no single simplification still fails."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from opmatrix.commands.shrink.moves import Row, alternatives, complexity, simplifications
from opmatrix.matrix.model import Variant


@dataclass(frozen=True)
class Sensitivity:
    """The results of running other values of one parameter. Values that weren't run may pass or fail."""

    failing: Sequence[Variant]
    """The variants that failed in the same way."""
    passing: Variant | None
    """A variant that completed the same check without this failure, if one was found."""


@dataclass(frozen=True)
class Search:
    validate: Callable[[Sequence[Row]], list[Variant]]
    """Returns the variants of those rows that the operator and the kernel accept."""
    fails: Callable[[Variant], bool | None]
    """Runs a variant. It returns `None` if that is inconclusive, as when another fault gets in the way."""

    def descend(self, best: Variant) -> Iterator[Variant]:
        """Yield ever simpler workloads that fail."""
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

    def vary(self, best: Variant, key: str, choices: Sequence[object]) -> Sensitivity:
        """Runs other values of one parameter, until one of them ends the failure."""
        failing: list[Variant] = []
        for each in self.validate(list(alternatives(best.row, key, best.params[key], choices))):
            if each.workload in (best.workload, *(it.workload for it in failing)):
                continue
            if (fails := self.fails(each)) is False:
                return Sensitivity(failing, each)
            if fails:
                failing.append(each)
        return Sensitivity(failing, None)
