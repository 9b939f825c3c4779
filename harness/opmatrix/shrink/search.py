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
        found = {}
        for key, value in best.params.items():
            changed = self.validate(alternatives(best.row, key, value, choices.get(key, ())))
            tried = [
                each for each in changed if each.workload != best.workload and self.fails(each) is not None
            ]
            cures = [each for each in tried if not self.fails(each)]
            # One larger number may hide a fault by chance, as padding can by moving the image.
            if len(cures) < len(tried) and not isinstance(value, str):
                cures = [each for each in cures if complexity(each.row) < complexity(best.row)]
            if tried:
                found[key] = cures[0] if cures else None
        return found
