"""Judges a large launch tile by tile. Tiles that hold the same bits are judged once."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from opmatrix.api.arrays import POISON, Array, bits, dtype_of, holds
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.oracle.describe import argmax, number, summary_of
from opmatrix.oracle.folding.fold import Fold
from opmatrix.oracle.folding.tally import Marks, Tally
from opmatrix.oracle.folding.tile import Tile, TileFinding
from opmatrix.oracle.folding.tiling import Box, part_of, same_bits
from opmatrix.oracle.trial import Trial, rounded

_REMEMBERED = 4
"""How many different tiles are kept for each part of the small output."""
_MOST_DESCRIBED = 32
"""Judging stops once this many different tiles are wrong, since more would tell nothing new."""
Judging = Callable[[Tile, Array, Array], Sequence[TileFinding]]
"""Takes a tile's trial, its outputs and a mask of those that weren't written, all in the small shape."""
Blanks = Mapping[int, Array]
"""For the tiles that have any, by number: the packed mask of the elements that kept the second poison."""


class MayBeUnwritten(Exception):
    """An output holds the poison, so another launch must tell whether the kernel wrote that."""


class _Seen(NamedTuple):
    values: Array
    unwritten: Array | None
    found: list[tuple[TileFinding, Marks]]


@dataclass
class _Fault:
    """The findings of one kind in all the tiles, with the worst of them."""

    tally: Tally
    worst: TileFinding
    tile: Tile
    output: Array
    unwritten: int = 0


def blanks_of(fold: Fold, output: Array) -> Blanks:
    poison = dtype_of(output.dtype).second_poison
    masks = (holds(part_of(output, box), poison) for box, _ in fold.output.tiles())
    return {place: np.packbits(mask) for place, mask in enumerate(masks) if mask.any()}


class LaunchJudge:
    """Judges the output of one launch, and then describes its faults in the large output's indices."""

    @np.errstate(all="ignore")
    def __init__(self, fold: Fold, trial: Trial, judge: Judging, known: Sequence[KnownFailure]) -> None:
        self._fold, self._trial, self._judge = fold, trial, judge
        self._known = [each for each in known if each.check is trial.check]
        self._by_place = any(it.first or it.last for each in self._known for it in each.within)
        self._faults: dict[Hashable, _Fault] = {}
        self._seen: dict[Hashable, list[_Seen]] = {}
        self._right = rounded(trial.expected, trial.dtype)
        self._described, self._left_out = 0, ""

    def judge(self, output: Array, blanks: Blanks | None) -> None:
        """Judge every tile. Raises `MayBeUnwritten` if an output holds the poison and `blanks` is `None`."""
        tiles = self._fold.output.tiles()
        for place, (box, source) in enumerate(tiles):
            assert source is not None
            values, unwritten = part_of(output, box), None
            if blanks and place in blanks:
                kept = np.unpackbits(blanks[place], count=values.size).view(bool).reshape(values.shape)
                unwritten = kept & holds(values, POISON)
            seen = self._seen.setdefault(tuple((each.start, each.stop) for each in source), [])
            if not (same := next((it for it in seen if _is_same(it, values, unwritten)), None)):
                if blanks is None and holds(values, POISON).any():
                    raise MayBeUnwritten
                same = _Seen(values.copy(), unwritten, self._judged(box, source, values, unwritten))
                if not (same.found and self._by_place):
                    seen[:] = [same, *seen[: _REMEMBERED - 1]]
            for finding, marks in same.found:
                self._faults[finding.key].tally.add(marks, box)
                self._faults[finding.key].unwritten += finding.unwritten
            if self._described >= _MOST_DESCRIBED and (rest := sum(1 for _ in tiles)):
                self._left_out = f"these figures leave out the last {rest:,} of {place + 1 + rest:,} tiles"

    def findings(self) -> Iterator[tuple[Finding, Tile, Array]]:
        """Yield each finding with its worst tile, and that tile's outputs in the small shape."""
        axes = self._fold.large.output().axes
        for fault in self._faults.values():
            tally, worst = fault.tally, fault.worst
            assert worst.symptom
            summary = summary_of(tally.counted(), worst.symptom.fault, self._trial.theme, fault.unwritten)
            details = f"where: {tally.places(axes)}", *worst.details[1:], *filter(None, [self._left_out])
            symptom = replace(
                worst.symptom, summary=summary, elements=tally.count, shape=fault.tile.shape, span=tally.span
            )
            picture = tally.picture("output", axes)
            whole = Finding(
                worst.check, summary, details, worst.theme, picture, worst.excuse, symptom, worst.also_matched
            )
            yield whole, fault.tile, fault.output

    @np.errstate(all="ignore")
    def _judged(
        self, box: Box, source: Box, values: Array, unwritten: Array | None
    ) -> list[tuple[TileFinding, Marks]]:
        """Judge a tile as a launch of the small workload, in which every other output is right."""
        trial, shape = self._trial, self._fold.output.shape
        tile = Tile(
            **{it.name: getattr(trial, it.name) for it in fields(trial)}, shape=shape, box=box, source=source
        )
        vars(tile)["limits"] = trial.limits
        self._right = self._right.astype(values.dtype, copy=False)
        outputs, mask = self._right.copy(), np.zeros(self._right.shape, bool)
        part_of(bits(outputs)[0, ...], source)[...] = bits(values)
        part_of(mask[0, ...], source)[...] = False if unwritten is None else unwritten
        found = self._judge(tile, outputs, mask)
        for each in found:
            fault = self._faults.setdefault(each.key, _Fault(Tally(shape), each, tile, outputs[0, ...]))
            assert each.symptom
            assert fault.worst.symptom
            symptom = fault.worst.symptom + each.symptom
            if _badness(each) > _badness(fault.worst):
                fault.worst, fault.tile, fault.output = each, tile, outputs[0, ...]
            fault.worst = replace(fault.worst, symptom=symptom)
        self._described += any(map(self._settles, found))
        return [(each, Marks(each.wrong, shape)) for each in found]

    def _settles(self, finding: Finding) -> bool:
        """Whether no later tile could change the case's outcome."""
        excuses = [each for each in self._known if each.excuses(finding)]
        return not excuses or any(not (each.within or each.match) for each in excuses)


def changed_inputs(fold: Fold, trial: Trial, inputs: Mapping[str, Array]) -> Iterator[Finding]:
    """Yield a finding for each large input that no longer holds the tiles of the trial's."""
    for name, tensor in fold.large.inputs().items():
        pairs = fold.inputs[name].pairs(inputs[name], trial.inputs[name][0, ...])
        changed = ((box, now, was) for box, now, was in pairs if not same_bits(now, was))
        if not (first := next(changed, None)):
            continue
        tally = Tally(tensor.shape)
        for box, now, was in itertools.chain([first], changed):
            tally.add(Marks(np.asarray(bits(now) != bits(was)), tensor.shape), box)
        box, now, was = first
        own = argmax(bits(now) != bits(was))
        index = [part.start + each for part, each in zip(box, own, strict=True)]
        details = (
            f"where: {tally.places(tensor.axes)}",
            f"first: {index} was {number(was[own])} and is {number(now[own])}",
        )
        summary = f"the kernel wrote to {name}: {tally.counted()} changed"
        yield Finding(Check.INPUTS, summary, details, name, tally.picture(name, tensor.axes))


def _is_same(seen: _Seen, values: Array, unwritten: Array | None) -> bool:
    if seen.unwritten is None or unwritten is None:
        return seen.unwritten is unwritten and same_bits(seen.values, values)
    return same_bits(seen.values, values) and same_bits(seen.unwritten, unwritten)


def _badness(finding: Finding) -> tuple[bool, float]:
    assert finding.symptom
    return "nan" in finding.symptom.holds, finding.symptom.absolute or 0
