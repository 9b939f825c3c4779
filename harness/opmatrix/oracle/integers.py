"""Makes the trials for integer sums of products, where each output has exactly one right value."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from opmatrix.api.applicable import headroom
from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import Array
from opmatrix.base.checks import Check
from opmatrix.oracle.maker import Inputs, TrialMaker, joined
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.values import EXTREME

_OUTPUTS_WANTED = 64


def trials(make: TrialMaker, sums: SumOfProducts) -> Iterator[Trial]:
    if make.check is Check.EXACT:
        whole = "", _full_range(make, sums, make.launches(_OUTPUTS_WANTED))
    else:
        whole = EXTREME, _extremes(make, sums)
    return exact_trials(make, *whole)


def exact_trials(make: TrialMaker, theme: str, whole: Inputs, untouched: bool = False) -> Iterator[Trial]:
    def error_of(expected: Array) -> Array | float:
        # The inputs leave room for terms that are added or subtracted, but a scaled term may overflow.
        held = np.iinfo(make.output.dtype)
        overflows = (expected < held.min) | (expected > held.max)
        return np.where(overflows, np.inf, 0) if overflows.any() else 0.0

    for _, inputs in make.in_parts([(theme, whole)]):
        yield make.deferred(theme, inputs, error_of, untouched=untouched)


def in_ranges(make: TrialMaker, sums: SumOfProducts, ranges: Mapping[str, tuple[int, int]]) -> Inputs:
    """Draw each factor from its own range, ends included, and add a launch of the lower ends alone."""
    values = _full_range(make, sums, make.launches(_OUTPUTS_WANTED) + 1)
    for name, (least, most) in ranges.items():
        values[name] = make.random.integers(least, most, values[name].shape, endpoint=True)
        values[name][0] = least
    return make.stored(values)


def _full_range(make: TrialMaker, sums: SumOfProducts, launches: int) -> Inputs:
    room = headroom(sums, make.tensors, make.output) // max(1, len(make.tensors) - len(sums.factors))
    values = {}
    for name, shape in make.shapes(launches).items():
        least, most = _ends(make, name)
        if name in sums.factors:
            values[name] = make.random.integers(least, most, shape, endpoint=True)
        else:  # vary the magnitudes, so that not every addend outweighs its sum before a ReLU
            most = min(most, room)
            drawn = make.random.integers(max(least, -most), most, shape, endpoint=True)
            values[name] = drawn >> make.random.integers(0, 16, shape)
    return make.stored(values)


def _ends(make: TrialMaker, name: str) -> tuple[int, int]:
    return int(make.dtypes[name].lowest), int(make.dtypes[name].largest)


def _extremes(make: TrialMaker, sums: SumOfProducts) -> Inputs:
    """Fill each factor with one end of its range, which saturates a narrow sum, and then with both ends."""
    base = _full_range(make, sums, 1)
    ends = {name: _ends(make, name) for name in sums.factors}
    uniform = [
        base | {name: np.full_like(base[name], end) for name, end in zip(ends, choice, strict=True)}
        for choice in itertools.product(*ends.values())
    ]
    mixed = {
        name: np.where(base[name].astype(np.int64) < sum(each) / 2, *each) for name, each in ends.items()
    }
    return make.stored(joined(*uniform, base | mixed))
