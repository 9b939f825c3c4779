"""The operands of the `special` check on elementwise operators. They don't depend on the seed."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DType
from opmatrix.oracle.values import EXTREME, INFINITE, NAN, SUBNORMAL, ZERO, every_value, nans

_PLAIN = (1.5, -0.5)


@functools.cache
def special_operands(inputs: tuple[DType, ...], output: DType) -> dict[str, list[Array]]:
    """Return for each theme a column of values for each input. A row holds one element's operands.

    A theme is left out if no input's dtype has such values.
    """
    themes = (NAN, INFINITE, ZERO, SUBNORMAL, EXTREME)
    held = [theme for theme in themes if any(len(_values(theme, dtype, output)) for dtype in inputs)]
    return {theme: _columns(theme, inputs, output) for theme in held}


@functools.cache
def around_ties(output: DType) -> Array:
    """Return in float32 each number of a narrow dtype and each tie between two, with their neighbours.

    The last tie is the one at which rounding starts to overflow.
    """
    every = every_value(output).astype(np.float64)
    numbers = np.unique(np.abs(every[np.isfinite(every)]))
    marks = np.concatenate([numbers, (numbers[1:] + numbers[:-1]) / 2, [_overflow(output)]]).astype(
        np.float32
    )
    sizes = np.concatenate([marks, np.nextafter(marks, 0), np.nextafter(marks, np.inf)])
    return np.concatenate([sizes, -sizes])


def _overflow(dtype: DType) -> float:
    """Return the point halfway between the largest number and the next, which the dtype lacks."""
    return dtype.largest + 2.0 ** (dtype.max_exponent - dtype.precision)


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
    """Return the ends of a theme's range, and the inputs of `digits` bits that round across those ends."""
    step, normal = 2.0**dtype.least_exponent, 2.0**dtype.min_exponent
    if theme == SUBNORMAL:
        ends, halfway = [step, 3 * step, normal - step], [step / 2, 1.5 * step, normal - step / 2]
    else:
        ends, halfway = [dtype.largest, normal], [_overflow(dtype)]
    if digits <= dtype.precision:
        return ends
    spacings = np.spacing(np.array(halfway, np.float32)).tolist()
    return ends + [
        each + side * gap for each, gap in zip(halfway, spacings, strict=True) for side in (-1, 0, 1)
    ]


def _typed(numbers: Sequence[float], dtype: DType) -> Array:
    return (np.array(numbers) if dtype.signed else np.abs(numbers)).astype(numpy_dtype(dtype.name))
