"""The operands of the `special` check on elementwise operators. They don't depend on the seed."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DType
from opmatrix.oracle.values import EXTREME, INFINITE, NAN, SUBNORMAL, ZERO, nans

_PLAIN = (1.5, -0.5)


@functools.cache
def special_operands(inputs: tuple[DType, ...], output: DType) -> dict[str, list[Array]]:
    """Return for each theme a column of values for each input. A row holds one element's operands."""
    return {theme: _columns(theme, inputs, output) for theme in (NAN, INFINITE, ZERO, SUBNORMAL, EXTREME)}


def _columns(theme: str, inputs: Sequence[DType], output: DType) -> list[Array]:
    """Put each special value in each input in turn, with each of its partners in the other inputs.

    Ordinary rows are added, because a kernel may take another path for a vector of special values alone.
    """
    own = [_values(theme, dtype, output) for dtype in inputs]
    rows = [
        [own[which][index] if each == which else partner[each] for each in range(len(inputs))]
        for index in range(max(map(len, own)))
        for which in range(len(inputs))
        if index < len(own[which])
        for partner in _partners(theme, own[which][index], inputs)
    ]
    rows += [[_typed([plain], dtype)[0] for dtype in inputs] for plain in _PLAIN]
    return [np.array(column) for column in zip(*rows, strict=True)]


def _partners(theme: str, value: Array, inputs: Sequence[DType]) -> Iterable[list[Array]]:
    others = {NAN: [1.5, np.inf], INFINITE: [-0.5, 0.0], ZERO: [-0.5]}.get(theme, _PLAIN)
    mirrored = [] if theme == NAN else [float(value), -float(value)]
    for partner in [*others, *mirrored] if len(inputs) > 1 else [0.0]:
        yield [_typed([partner], dtype)[0] for dtype in inputs]


def _values(theme: str, dtype: DType, output: DType) -> Array:
    if theme == NAN:
        return nans(dtype)
    if theme in {INFINITE, ZERO}:
        magnitudes = [np.inf if theme == INFINITE else 0.0]
    else:
        magnitudes = [each for own in (dtype, output) for each in _limits(theme, own, dtype.precision)]
    held = [each for each in dict.fromkeys(magnitudes) if float(_typed([each], dtype)[0]) == each]
    return _typed([sign * each for each in held for sign in (1, -1)], dtype)


def _limits(theme: str, dtype: DType, digits: int) -> list[float]:
    """Return the ends of a theme's range, and the values at which an input of `digits` rounds past them."""
    step, normal = 2.0**dtype.least_exponent, 2.0**dtype.min_exponent
    if theme == SUBNORMAL:
        ends, halfway = [step, 3 * step, normal - step], [step / 2, 1.5 * step, normal - step / 2]
    else:
        ends, halfway = [dtype.largest, normal], [(dtype.largest + 2.0 ** (dtype.max_exponent + 1)) / 2]
    if digits <= dtype.precision:
        return ends
    spacings = np.spacing(np.array(halfway, np.float32)).tolist()
    return ends + [
        each + side * gap for each, gap in zip(halfway, spacings, strict=True) for side in (-1, 0, 1)
    ]


def _typed(numbers: Sequence[float], dtype: DType) -> Array:
    return np.array(numbers).astype(numpy_dtype(dtype.name))
