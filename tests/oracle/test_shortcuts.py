"""Each quicker routine gives what the NumPy call that it replaces gives."""

import ml_dtypes
import numpy as np
import pytest

from opmatrix.api.arrays import bits
from opmatrix.oracle import sums, sums_special, values
from opmatrix.oracle.conversion import converted, through

EVERY_PATTERN = np.arange(2**16, dtype=np.uint16)
HALF = np.dtype(np.float16)


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def singles():
    """In order of their bits: every exponent, and every tie of float16 with its two neighbours."""
    ties = np.arange(2**20, dtype=np.uint32) << 12
    return np.stack([ties - 1, ties, ties + 1], 1).view(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_widening(dtype):
    halves = EVERY_PATTERN.view(HALF).reshape(4, -1).T
    assert converted(halves, np.dtype(dtype)).tobytes() == halves.astype(dtype).tobytes()


def test_narrowing():
    every = singles()
    for some in (every, every[np.abs(every) < 2**16]):
        np.testing.assert_array_equal(bits(converted(some, HALF)), bits(some.astype(HALF)), strict=True)


def test_rounding_through_float16():
    numbers = singles().astype(np.float64) * (1 + 2.0**-30)
    got, expected = through(numbers, HALF), numbers.astype(np.float32).astype(HALF).astype(np.float32)
    np.testing.assert_array_equal(got, expected, strict=True)
    assert (np.signbit(got) == np.signbit(expected)).all()


@pytest.mark.parametrize("shape", [(), (5,), (4096,), (4097,), (3, 1366), (4099,)])
def test_signs_leave_the_generator_where_numpy_does(shape):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(3):
        expected = theirs.integers(0, 2, shape, np.int8) * 2 - 1
        np.testing.assert_array_equal(values.signs(shape, ours), expected, strict=True)
        assert ours.bit_generator.state == theirs.bit_generator.state


def test_choices():
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    assert (values.chosen(np.arange(5) * 3, (7, 9), ours) == theirs.choice(np.arange(5) * 3, (7, 9))).all()
    assert ours.bit_generator.state == theirs.bit_generator.state


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_classes_by_bits(dtype):
    every = singles().reshape(-1) if dtype is np.float32 else EVERY_PATTERN.view(dtype)
    assert (sums._non_zero(every) == (every != 0)).all()
    assert (sums_special._has_non_finite(every[:, None]) == ~np.isfinite(every)).all()


@pytest.mark.parametrize("most", [2, 1024, 2**20])
def test_gamma(most):
    errors = np.arange(most + 1) * 2.0**-24
    np.testing.assert_allclose(sums._gamma(errors), np.expm1(errors), rtol=2**-51)
