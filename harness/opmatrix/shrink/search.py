"""The search: greedy, and over once no single simplification fails any more."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from opmatrix.matrix.model import Variant
from opmatrix.shrink.moves import Row, alternatives, complexity, simplifications


@dataclass(frozen=True)
class Search:
    validate: Callable[[Sequence[Row]], list[Variant]]
    """The rows that are possible, and that the kernel takes."""
    fails: Callable[[Variant], bool | None]
    """`None` if another fault got in the way."""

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

    def cures(self, best: Variant, choices: Mapping[str, Sequence[object]]) -> dict[str, Variant | None]:
        """For each parameter that can change alone: if it matters, a change that ends the failure."""
        found: dict[str, Variant | None] = {}
        for key, value in best.params.items():
            for rows in alternatives(best.row, key, value, choices.get(key, ())):
                changed = [each for each in self.validate(rows) if each.workload != best.workload]
                if tried := [each for each in changed if self.fails(each) is not None]:
                    found[key] = None if any(map(self.fails, tried)) else tried[0]
                    if found[key]:
                        break
        return found
