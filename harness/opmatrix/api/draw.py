"""The random generator from which explored workloads are drawn."""

import random
from typing import TypeVar

_Value = TypeVar("_Value")
_BLOCKS = (8, 8, 16, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128)
"""The usual sizes of vectors and tiles. The commonest are listed several times."""


class Draw:
    """Gives the random numbers of one workload. The same key gives the same numbers on every machine."""

    def __init__(self, key: str, long: tuple[int, ...] = ()) -> None:
        """With `long`, every extent is either tiny or close to one of those numbers."""
        # Of the generator's methods, Python promises the same results in every release only for this one.
        self._fraction = random.Random(key).random
        self._long = long

    def chance(self, probability: float) -> bool:
        """Return true with this probability."""
        return self._fraction() < probability

    def between(self, least: int, most: int) -> int:
        """Return a whole number from `least` to `most`, each as likely as any other."""
        if least > most:
            raise ValueError(f"there is no number from {least} to {most}")
        return least + (int(self._fraction() * 2**53) * (most - least + 1) >> 53)

    def choice(self, *values: _Value) -> _Value:
        """Return one of the arguments. Repeat one to make it more likely."""
        if not values:
            raise ValueError("there is nothing to choose from")
        return values[self.between(0, len(values) - 1)]

    def extent(self, most: int | None = None) -> int:
        """Return the length of an axis: often 1 or a neighbour of a vector's or a block's size."""
        extent = self._thin() if self._long else self._ordinary()
        return extent if most is None or extent <= most else self.between(1, most)

    def _ordinary(self) -> int:
        percent = self.between(0, 99)
        if percent < 20:
            return 1
        if percent < 45:
            return self.between(2, 5)
        if percent < 76:
            return self.choice(*_BLOCKS) + self.between(-1, 1)
        if percent < 80:
            return (256 << self.between(0, 4)) + self.between(-1, 1)
        return self.between(2, 8 << self.choice(0, 0, 1, 1, 2, 3, 4, 6, 9))

    def _thin(self) -> int:
        if self.chance(0.7):
            return self.choice(1, 1, 1, 2, 2, 3, 4)
        return self.choice(*self._long) + self.choice(-1, 0, 1, self.between(2, 99))
