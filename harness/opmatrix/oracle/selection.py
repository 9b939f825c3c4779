"""Makes the trials for operators that copy one of their inputs, such as a maximum. They need no bound."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from opmatrix.api.arithmetic import Selection
from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DType
from opmatrix.base.checks import Check
from opmatrix.oracle import values
from opmatrix.oracle.maker import Inputs, TrialMaker, joined
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.values import Shape

_WINS_WANTED = 16
"""How often each place in a window should hold the winner."""
_MOST_SPIKED_ELEMENTS = 2**21


def trials(make: TrialMaker, selection: Selection) -> Iterator[Trial]:
    for theme, inputs in make.in_parts(_themes(make, selection)):
        expected = make.reference(inputs)
        yield make.trial(theme, inputs, expected, make.inexact * np.abs(np.nan_to_num(expected)))


def _themes(make: TrialMaker, selection: Selection) -> Iterator[tuple[str, Inputs]]:
    random, name = make.random, next(iter(make.tensors))

    def filled(fill: Callable[[Shape, DType], Array | float], launches: int = 1) -> Inputs:
        shapes = make.shapes(launches).items()
        return make.stored(
            {each: np.broadcast_to(fill(shape, make.dtypes[each]), shape) for each, shape in shapes}
        )

    def both_signs(inputs: Inputs) -> Inputs:
        return joined(inputs, {each: -array for each, array in inputs.items()})

    if make.check is Check.EXACT:
        # Among n random numbers the last one wins once in n times. On a slope, it or the first always does.
        rising = filled(_slope)
        yield "", both_signs(joined(rising, {each: np.flip(array) for each, array in rising.items()}))
        outputs = make.output.size
        launches = make.affordable(-(-selection.terms // outputs), _MOST_SPIKED_ELEMENTS)
        yield (
            "spiked",
            both_signs(filled(lambda shape, _: _spikes(shape, selection.terms, outputs), launches)),
        )
    elif make.check is Check.RANDOM:
        launches = make.launches(_WINS_WANTED * selection.terms)
        yield "", filled(lambda shape, _: values.spread(shape, -8, 8, random), launches)
        yield "one-signed", both_signs(filled(lambda shape, _: abs(values.spread(shape, -8, 8, random))))
    else:
        base = filled(lambda shape, _: values.ordinary(shape, random))
        nan, infinite = (
            values.placed(base, name, specials, selection.terms, random)
            for specials in values.non_finite(make.dtypes[name]).values()
        )
        yield values.NAN, nan
        yield values.INFINITE, joined(infinite, both_signs(filled(lambda *_: np.inf)))
        yield values.ZERO, filled(lambda shape, _: values.signed(np.zeros(shape), random))
        yield values.SUBNORMAL, filled(lambda shape, dtype: values.subnormals(shape, dtype, random))
        yield values.EXTREME, both_signs(filled(lambda _, dtype: dtype.largest))


def _spikes(shape: Shape, terms: int, outputs: int) -> Array:
    """Put about one large value in each window, at a position that moves on, so that each wins in turn."""
    launches, *own = shape
    places = np.add.outer(-outputs * np.arange(launches), np.arange(math.prod(own)))
    return np.where(places % (terms + 1) == 0, 2, 1).reshape(shape)


def _slope(shape: Shape, dtype: DType) -> Array:
    """Return consecutive positive numbers of the dtype, starting again if it has too few."""
    unsigned, own = f"u{dtype.itemsize}", numpy_dtype(dtype.name)
    least, most = map(int, np.array([2.0**dtype.min_exponent, dtype.largest], own).view(unsigned))
    steps = np.arange(math.prod(shape))
    start = max(least, (least + most - len(steps)) // 2)
    return np.asarray(start + steps % (most - start), unsigned).view(own).reshape(shape)
