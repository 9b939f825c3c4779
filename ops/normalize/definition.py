"""The parameters, references and bounds of softmax and layer_norm.

In the derivations, u = 2**-24 is the most that one float32 rounding changes a number by, as a share of it.
R(k) = exp(k u) - 1 bounds the effect of k roundings.
"""

import math
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

import opmatrix

from .. import draws
from ..labels import label_of, shape_label
from ..lazy import np
from ..spellings import Axes, Axis, Shape, check_axes
from ..tensors import LIBRARY_ULPS, UNIT_ROUNDOFF, Reals, row_traits

_EPSILON = 1e-5
_NEGLIGIBLE = 50
"""Even 2**40 terms that lie this far below their row's maximum add less than one rounding to its sum."""
_LAST_STEPS = 16
"""The roundings of layer_norm's squares, its root, which may be refined from an estimate, and its scaling."""
_LONGEST_SHIFTED_ROW = 2**20
"""In a longer row, a variance from shifted data may keep no digit, so the bound doesn't allow for it."""
_PEAK, _PEAKS = 128.0, 8
_LEVEL = 2.0**14
"""Nearly constant rows lie between this and 1.5 times this, which float16 still holds."""
_LEAST_LEVEL_ROWS, _MOST_LEVEL_ELEMENTS = 8, 2**19


class AlongAxis(opmatrix.Params):
    """An operator that normalises its only input along one axis."""

    shape: Shape
    axis: Axis = -1

    allows_empty = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_axes((self.axis,), self.shape)
        return self

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": self.output()}

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor(self.shape, self.dtype)

    def scratch(self) -> int:
        return math.prod(self.shape)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        shape = draws.shape(draw)
        return {"shape": shape, "axis": draws.axes(draw, len(shape))[-1]}

    def traits(self) -> dict[str, Hashable]:
        return row_traits(self.shape, (self.axis,))

    def label(self) -> str:
        return f"{shape_label(self.shape)}-axis{self.axis}"


@opmatrix.operator("softmax")
class Softmax(AlongAxis):
    """`exp(data)` divided by its sum along `axis`."""

    def arithmetic(self) -> opmatrix.Normalization:
        return opmatrix.Normalization(axes=(self.axis,), error=self._error)

    def reference(self, data: Reals) -> Reals:
        terms = np.exp(data - data.max(self.axis, keepdims=True))
        return np.asarray(terms / terms.sum(self.axis, keepdims=True))

    def _error(self, data: Reals) -> Reals:
        """Bound each output's error. Let p be its reference, and t its distance below the row's maximum.

        - A term's exp is off by 8 roundings. Its argument is rounded up to three times, in the subtraction
          and in a change to base 2, and each of those is worth t roundings. That makes r = 8 + 3t.
        - The sum inherits its terms' errors, sum(p r). Each of the n terms that aren't negligible adds one
          addition and, in an online softmax, one rescaling by an exp. That makes 10n more.
        - The division is a reciprocal and a product.

        So the error is at most p R(r + sum(p r) + 10n + 2). A result under 2**-126 may also be flushed to
        zero, as vector libraries do. In a long row of similar terms this bound would hide a lost term, so
        the `peaked` inputs have only about ten terms that count.

        There is no typical error. An online softmax may rescale its sum at every element by an exp whose
        error has a bias, so the typical error would be nearly this bound.
        """
        shares = self.reference(data)
        below = np.minimum(data.max(self.axis, keepdims=True) - data, 1000)
        exp = 2 * LIBRARY_ULPS
        own = exp + 3 * below
        count = (below < _NEGLIGIBLE).sum(self.axis, keepdims=True)
        total = (shares * own).sum(self.axis, keepdims=True) + count * (exp + 2)
        underflow = shares * (shares < np.finfo(np.float32).smallest_normal)
        return np.asarray(shares * np.expm1((own + total + 2) * UNIT_ROUNDOFF) + underflow)


class AlongAxes(opmatrix.Params):
    """An operator that normalises its first input along some axes, and then applies rows of weights."""

    shape: Shape
    axis: Axes = (-1,)
    epsilon: Annotated[float, Field(ge=1e-30, le=1)] = _EPSILON

    allows_empty = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_axes(self.axis, self.shape)
        return self

    def output(self) -> opmatrix.Tensor:
        return opmatrix.Tensor(self.shape, self.dtype)

    def scratch(self) -> int:
        return math.prod(self.shape)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        shape, epsilon = draws.shape(draw), draw.choice(_EPSILON, _EPSILON, 1e-3, 1e-6, 1e-12)
        return {"shape": shape, "axis": draws.axes(draw, len(shape)), "epsilon": epsilon}

    def traits(self) -> dict[str, Hashable]:
        # Kernels take another path for a row that outgrows their registers or shared memory.
        is_wide = 2**13 < math.prod(self._row_shape()) <= 2**16
        own = {"epsilon": self.epsilon != _EPSILON or None, "a large model's row": is_wide or None}
        return row_traits(self.shape, self.axis) | own

    def label(self) -> str:
        epsilon = self.epsilon != _EPSILON and f"eps{self.epsilon!r}"
        return label_of(shape_label(self.shape), f"axis{shape_label(self.axis)}", epsilon)

    def _row_shape(self) -> list[int]:
        return [extent if axis in self.axis else 1 for axis, extent in enumerate(self.shape)]

    def _along_rows(self, row: Reals) -> Reals:
        return row.reshape(self._row_shape())


@opmatrix.operator("layer_norm")
class LayerNorm(AlongAxes):
    """`(data - mean) / sqrt(variance + epsilon) * gamma + beta`, along the axes in `axis`.

    `gamma` and `beta` have the extents of those axes. The variance is the biased one.
    """

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        row = opmatrix.Tensor(tuple(self.shape[axis] for axis in self.axis), self.dtype)
        return {"data": self.output(), "gamma": row, "beta": row}

    def arithmetic(self) -> opmatrix.Normalization:
        return opmatrix.Normalization(axes=self.axis, error=self._error, typical=self._typical)

    def reference(self, data: Reals, gamma: Reals, beta: Reals) -> Reals:
        deviation, scale = self._centred(data)
        return deviation / scale * self._along_rows(gamma) + self._along_rows(beta)

    def sample_inputs(self, random: Any) -> Iterator[tuple[str, dict[str, Reals]]]:
        """Yield `peaked` rows whose sums are exact, and `nearly-constant` rows.

        A nearly constant row holds one large number, and one element that differs from it by a few times the
        root of the length, or by a step or two of the dtype. The variance is then about one rounding of the
        mean's square, so E[x**2] - E[x]**2 often gives zero or less. That makes the one element's output far
        too large, which no error of the mean can do. A variance that comes out too large may pass for an
        error of the mean, so there are 8 to 32 such rows. Beyond 65,536 elements there are fewer, and the
        fault may escape.
        """
        of_rows = tuple(1 if axis in self.axis else extent for axis, extent in enumerate(self.shape))
        rows, length = math.prod(of_rows), math.prod(self._row_shape())
        # These peaks have exact sums, so the bound stays tight although a kernel may subtract one of them.
        peaks = random.random(self.shape, np.float32) < _PEAKS / length
        peaks[self._end(last=False)] = peaks[self._end(last=True)] = True
        yield "peaked", {"data": peaks * random.choice(np.array([-_PEAK, _PEAK], np.float32), self.shape)}
        step = max(2 * math.sqrt(length), float(np.spacing(np.array(_LEVEL, self.dtype))))
        places = np.arange(length).reshape(self._row_shape())
        # The longer a row is, the more of a wrong variance's effects pass for those of a rounded mean.
        wanted = min(max(_LEAST_LEVEL_ROWS, length / 512), _MOST_LEVEL_ELEMENTS / length)
        for _ in range(math.ceil(wanted / rows)):
            level = (_LEVEL * _either_sign(1, 1.5, of_rows, random)).astype(self.dtype).astype(np.float32)
            outlier = level + step * _either_sign(0.5, 2.5, of_rows, random)
            place = random.integers(1, max(2, length - 1), of_rows)
            yield "nearly-constant", {"data": np.where(places == place, outlier.astype(np.float32), level)}

    def _centred(self, data: Reals) -> tuple[Reals, Reals]:
        deviation = data - data.mean(self.axis, keepdims=True)
        return deviation, np.sqrt(np.square(deviation).mean(self.axis, keepdims=True) + self.epsilon)

    def _error(self, data: Reals, gamma: Reals, beta: Reals) -> Reals:
        """Bound each output's error, for rows of length n.

        Let s = sqrt(variance + epsilon), and z = |x - mean| / s.

        Each addition for the mean rounds a partial sum of k elements, which is at most n mean(|x|) and at
        most k max(|x|). A step of Welford's running mean weighs the same in the result, and its increments
        add 3 ln n roundings. With c = 8 + 3 ln n, which covers the division and a folded shift too, the mean
        is off by at most

            d = min(R(n + c) mean(|x|), R(n / 2 + c) max(|x|))

        Every deviation is then off by up to d. So the kernel's s lies between s0 and s1, which come from
        deviations that are all smaller by d, down to zero, or all larger by d. The root halves the n
        roundings of the sum of squares. With g = 1 + R(n / 2 + 16), the error is at most

            |gamma| (z max(g s / s0 - 1, 1 - s / (g s1)) + g d / s0) + 2 u |beta|

        Where `_errors_of_shifted_data` gives larger errors, they set d, s0 and s1. A row isn't judged if
        d >= s and no deviation exceeds 2d, if shifted data may lose its whole variance, or if its squares
        overflow float32.
        """
        length, sizes = math.prod(gamma.shape), np.abs(data)
        deviation = np.abs(data - self._mean(data))
        variance, largest = self._mean(np.square(deviation)), sizes.max(self.axis, keepdims=True)
        scale = np.sqrt(variance + self.epsilon)
        steps = 8 + 3 * math.log(length)
        drift = np.minimum(
            _roundings(length + steps) * self._mean(sizes), _roundings(length / 2 + steps) * largest
        )
        least = self._mean(np.square(np.maximum(deviation - drift, 0)))
        most = variance + 2 * drift * self._mean(deviation) + np.square(drift)
        drowned = (drift >= scale) & (deviation.max(self.axis, keepdims=True) <= 2 * drift)
        own_drift, cancelled = self._errors_of_shifted_data(sizes, deviation, variance)
        drift, growth = np.maximum(drift, own_drift), 1 + _roundings(length / 2 + _LAST_STEPS)
        highest = growth / np.sqrt(np.clip(variance - cancelled, 0, least) + self.epsilon)
        lowest = 1 / growth / np.sqrt(np.maximum(most, variance + cancelled) + self.epsilon)
        error = deviation * np.maximum(highest - 1 / scale, 1 / scale - lowest) + drift * highest
        squares_overflow = length * np.square(2 * largest) > float(np.finfo(np.float32).max)
        unjudged = drowned | (cancelled > variance) | squares_overflow
        return np.where(unjudged, np.inf, self._scaled_and_shifted(error, gamma, beta))

    def _errors_of_shifted_data(self, sizes: Reals, deviation: Reals, variance: Reals) -> tuple[Reals, Reals]:
        """Bound the errors of the mean and the variance in a kernel that first subtracts an end of the row.

        Such a kernel takes both moments in one pass. Let D be the larger deviation of the two ends, and q =
        sqrt(variance + D**2). The mean is off by at most d = R(n + 4) q, and the variance by d (q + 2 D + d).
        If an end is a peak, that bound is wide. So one launch holds only 0 and one power of two, whose sums
        are exact, and R(4) then replaces R(n + 4).
        """
        length, largest = math.prod(self._row_shape()), sizes.max(self.axis, keepdims=True)
        if length > _LONGEST_SHIFTED_ROW:
            return np.zeros_like(variance), np.zeros_like(variance)
        has_one_size = ((sizes == largest) | (sizes == 0)).all(self.axis, keepdims=True)
        has_exact_sums = has_one_size & (np.frexp(largest)[0] == 0.5)  # that size is a power of two
        shift = self._larger_end(deviation)
        size = np.sqrt(variance + np.square(shift))
        drift = np.where(has_exact_sums, _roundings(4), _roundings(length + 4)) * size
        return drift, drift * (size + 2 * shift + drift)

    def _typical(self, data: Reals, gamma: Reals, beta: Reals) -> Reals:
        """Return the error that a right kernel seldom exceeds on dense rows, for `oracle/spread.py`.

        Adding n similar terms in sequence is the worst order, and its relative error has a standard deviation
        of at most u sqrt(n) / 4. Equal terms round alike, and a 16-bit dtype has few values. So with P
        ordered pairs of equal elements, two standard deviations are w = sqrt(n + P / 3) / 2 roundings. With s
        and z as in `_error`, and D as in `_errors_of_shifted_data`, the error is

            u |gamma| (z (16 + w (1 + 3 D**2 / s**2) / 2) + 8 + w (|mean| + D) / s) + 2 u |beta|

        Dividing the variance by n - 1 changes an output by z / 2n. That falls with n while this error grows,
        so the fault escapes in very long rows.
        """
        length, mean = math.prod(gamma.shape), self._mean(data)
        deviation = np.abs(data - mean)
        scale = np.sqrt(self._mean(np.square(deviation)) + self.epsilon)
        of_sum = math.sqrt(length + _equal_pairs(data, self.axis) / 3) / 2
        shift = self._larger_end(deviation) / scale
        of_mean = _LAST_STEPS / 2 + of_sum * (np.abs(mean) / scale + shift)
        of_scale = _LAST_STEPS + of_sum * (1 + 3 * np.square(shift)) / 2
        error = deviation * (of_scale * UNIT_ROUNDOFF / scale) + of_mean * UNIT_ROUNDOFF
        return self._scaled_and_shifted(error, gamma, beta)

    def _scaled_and_shifted(self, error: Reals, gamma: Reals, beta: Reals) -> Reals:
        return error * np.abs(self._along_rows(gamma)) + 2 * UNIT_ROUNDOFF * np.abs(self._along_rows(beta))

    def _mean(self, values: Reals) -> Reals:
        return np.asarray(values.mean(self.axis, keepdims=True))

    def _end(self, last: bool) -> tuple[slice, ...]:
        """Return the index of each row's first or last element."""
        end = slice(-1, None) if last else slice(1)
        return tuple(end if axis in self.axis else slice(None) for axis in range(len(self.shape)))

    def _larger_end(self, values: Reals) -> Reals:
        return np.asarray(np.maximum(values[self._end(last=False)], values[self._end(last=True)]))


def _either_sign(least: float, most: float, shape: tuple[int, ...], random: Any) -> Reals:
    return np.asarray(random.uniform(least, most, shape) * random.choice([-1, 1], shape))


def _equal_pairs(data: Reals, axes: tuple[int, ...]) -> float:
    """Count the ordered pairs of equal elements in the first row, which stands for the others."""
    row = data[tuple(slice(None) if axis in axes else 0 for axis in range(data.ndim))]
    return float(np.square(np.unique(row, return_counts=True)[1]).sum() - row.size)


def _roundings(count: float) -> float:
    """Return the largest relative error that this many float32 roundings can cause."""
    return math.expm1(count * UNIT_ROUNDOFF)
