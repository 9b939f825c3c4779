"""Proposes changes to a row without knowing what its parameters mean. The operator refuses bad ones."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Row = Mapping[str, Any]
_Slot = tuple[str, int | None]
"""A number in a row: its key, and its index if it is in a list."""

_MOST_TIED = 4
_BLOCKS = (4, 8, 16, 32, 64, 256, 840)
"""The usual sizes of vectors and tiles. 840 is a multiple of every number up to 8, and of 12, 14 and 24."""


def complexity(row: Row) -> tuple[int, int, int]:
    """Return a sort key for a row. Fewer keys are simpler, then fewer numbers, then smaller numbers."""
    numbers = _numbers(row)
    return len(row), len(numbers), sum(map(abs, numbers.values()))


def simplifications(row: Row) -> Iterator[list[Row]]:
    """Yield groups of simpler rows. Within a group, the largest simplification comes first."""
    numbers = _numbers(row)
    # The largest first, so that later runs are quick. Equal numbers may have to stay equal, as the
    # channels and groups of a depthwise convolution do.
    tied: dict[int, list[_Slot]] = defaultdict(list)
    for slot, number in sorted(numbers.items(), key=lambda each: -abs(each[1])):
        tied[number].append(slot)
    for number, slots in tied.items():
        sign = -1 if number < 0 else 1
        for together in _subsets(slots):
            yield [_with(row, dict.fromkeys(together, sign * smaller)) for smaller in _below(abs(number))]
    for key in row:
        yield [_without(row, key)]
    for key, value in row.items():
        for index in range(len(value)) if isinstance(value, list) else ():
            yield list(_without_axis(row, key, index))


def alternatives(row: Row, key: str, value: object, choices: Sequence[object]) -> Iterator[Row]:
    """Yield the row with other values in place of one parameter's `value`, the nearest first."""
    whole = {**row, key: value}
    for slot, number in _numbers({key: value}).items():
        # A fault in a tail disappears only at a multiple of the kernel's block size, so try those too.
        multiples = ((number // block + 1) * block for block in _BLOCKS)
        above = sorted({number + 1, number + 2, number + 33, *multiples})
        for other in dict.fromkeys([number + 1 if number < 0 else number - 1, *above]):
            yield _with(whole, {slot: other})
    yield _without(row, key)
    for slot, number in _numbers({key: value}, float).items():
        for real in (number / 16, number / 256, number * 16, number * 256, number + 1, number + 2):
            yield _with(whole, {slot: real})
    flipped = [not value] if isinstance(value, bool) else []
    longer = [[2, *value]] if isinstance(value, list) else []
    for choice in (*flipped, *longer, *choices):
        yield {**row, key: choice}


def _without(row: Row, key: str) -> Row:
    return {name: value for name, value in row.items() if name != key}


def _numbers(row: Row, kind: type = int) -> dict[_Slot, Any]:
    slots: dict[_Slot, Any] = {}
    for key, value in row.items():
        listed = isinstance(value, list)
        slots |= {(key, index): each for index, each in enumerate(value)} if listed else {(key, None): value}
    return {slot: value for slot, value in slots.items() if type(value) is kind}


def _with(row: Row, changes: Mapping[_Slot, float]) -> Row:
    changed = {key: list(value) if isinstance(value, list) else value for key, value in row.items()}
    for (key, index), number in changes.items():
        if index is None:
            changed[key] = number
        else:
            changed[key][index] = number
    return changed


def _subsets(slots: Sequence[_Slot]) -> Iterator[Sequence[_Slot]]:
    sizes = range(len(slots), 0, -1) if len(slots) <= _MOST_TIED else (len(slots), 2, 1)
    return itertools.chain.from_iterable(itertools.combinations(slots, size) for size in sizes)


def _below(number: int) -> list[int]:
    """List smaller numbers to try. Faults depend on tails, so these lie around the powers of two."""
    powers = [1 << bits for bits in range(number.bit_length())]
    near_powers = {power + offset for power in powers for offset in (-1, 0, 1)}
    return sorted(
        each
        for each in {*range(8), *near_powers, *(number - power for power in powers)}
        if 0 <= each < number
    )


def _without_axis(row: Row, key: str, index: int) -> Iterator[Row]:
    """Drop one item of a list, and adjust any other parameter that may index it or line up with it."""
    shorter = {**row, key: [*row[key][:index], *row[key][index + 1 :]]}
    yield shorter
    from_the_end = len(row[key]) - index
    for name, value in row.items():
        if name != key and type(value) is int and value > index:
            yield {**shorter, name: value - 1}
        elif name != key and isinstance(value, list) and all(type(each) is int for each in value):
            yield {**shorter, name: [each - (each > index) for each in value if each != index]}
            yield {
                **shorter,
                name: [each for at, each in enumerate(value) if len(value) - at != from_the_end],
            }
