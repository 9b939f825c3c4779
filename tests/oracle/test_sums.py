"""The checks on sums of products pass any order of summation, and no lost term."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.matmul.definition import Matmul

from judging import findings, launches, make_trials
from loop_conv2d import right
from opmatrix.base.checks import Check
from strategies import convolutions

DTYPES = ["float32", "float16", "bfloat16"]


def dot(terms, dtype, **more):
    """64 dot products of this length."""
    return Conv2d(in_channels=terms, size=(2, 4), out_channels=8, kernel=1, bias=True, dtype=dtype, **more)


def summing(arrange, accumulator=np.float32):
    """A kernel for `dot` that adds up `arrange(products)` one by one."""

    def kernel(params, data, weight, bias):
        products = data.astype(accumulator)[0][:, None] * weight.astype(accumulator).transpose(1, 0, 2, 3)
        sums = np.cumsum(arrange(products), axis=0, dtype=accumulator)[-1]
        return (sums + bias.astype(accumulator)[:, None, None])[None].astype(bias.dtype)

    return kernel


def without_the_last(products):
    products[np.flatnonzero(products.any(axis=(1, 2, 3)))[-1:]] = 0
    return products


def rising(products):
    """The order in which partial sums are largest."""
    return np.sort(products.astype(np.float32), axis=0).astype(products.dtype)


ORDERS = [np.asarray, np.flipud, rising]


@given(convolutions(), st.integers())
def test_a_right_kernel_passes(params, seed):
    assert list(findings(right, params, seed=seed)) == []


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("terms", "check"),
    [(terms, check) for terms in (1, 3, 256, 257, 36864) for check in (Check.EXACT, Check.RANDOM)]
    + [(terms, Check.SPECIAL) for terms in (1, 3, 257, 4099)],
)
class TestDotProducts:
    def test_any_order_passes(self, terms, dtype, check):
        for order in ORDERS:
            assert list(findings(summing(order), dot(terms, dtype), check)) == []

    def test_a_lost_term_fails(self, terms, dtype, check):
        assert next(findings(summing(without_the_last), dot(terms, dtype), check)).check is check


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("terms", [2, 9, 64, 700])
class TestNarrowAccumulators:
    def test_one_passes_only_if_the_matrix_says_so(self, terms, dtype):
        accumulator = getattr(ml_dtypes, dtype, dtype)
        assert any(findings(summing(np.flipud, accumulator), dot(terms, dtype)))
        for order in ORDERS:
            assert list(findings(summing(order, accumulator), dot(terms, dtype, accumulator=dtype))) == []

    @pytest.mark.parametrize("check", [Check.EXACT, Check.RANDOM])
    def test_a_lost_term_still_fails(self, terms, dtype, check):
        assert any(findings(summing(without_the_last), dot(terms, dtype, accumulator=dtype), check))


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_inputs_are_signed_and_never_overflow(dtype):
    params = dot(5, dtype)
    (trial,) = make_trials(Check.EXACT, params, "", 0)
    (inputs,) = launches(trial)
    assert all(array.min() < 0 < array.max() for array in inputs)
    worst = params.reference(*(np.full(each.shape, float(np.abs(each).max())) for each in inputs))
    assert worst.max() <= min(2**24, float(ml_dtypes.finfo(inputs[0].dtype).max))


@pytest.mark.parametrize("narrowed", [0, 1])
def test_bfloat16_that_goes_through_float16_fails(narrowed):
    def kernel(params, *inputs):
        inputs = list(inputs)
        inputs[narrowed] = inputs[narrowed].astype(np.float32).astype(np.float16).astype(ml_dtypes.bfloat16)
        return right(params, *inputs)

    assert any(findings(kernel, dot(9, "bfloat16"), Check.RANDOM))


def test_inputs_follow_the_seed_and_the_workload():
    def data(workload, seed):
        return next(make_trials(Check.RANDOM, dot(3, "fp32"), workload, seed)).inputs["data"].tobytes()

    assert data("a", 0) == data("a", 0)
    assert len({data("a", 0), data("a", 1), data("a", -1), data("b", 0)}) == 4


def test_an_inexact_kernel_gets_what_it_declares_and_no_more():
    def tf32(params, data, weight, bias):
        return right(params, *(each.astype(np.float16).astype(np.float32) for each in (data, weight)), bias)

    params = dot(9, "float32")
    assert any(findings(tf32, params, Check.RANDOM))
    assert not any(findings(tf32, params, Check.RANDOM, inexact=2**-10))
    assert any(findings(summing(without_the_last), params, Check.RANDOM, inexact=2**-7))


def test_an_inexact_kernel_may_spread_a_nan_but_not_lose_it():
    def spreading(params, *inputs):
        return right(params, *inputs) + 0 * inputs[0].sum()

    params = dot(9, "float32")
    assert any(findings(spreading, params, Check.SPECIAL))
    assert not any(findings(spreading, params, Check.SPECIAL, inexact=2**-10))
    assert any(findings(lambda *each: np.nan_to_num(right(*each)), params, Check.SPECIAL, inexact=2**-10))


def test_an_infinite_weight_may_meet_the_padding_but_infinite_data_may_not():
    def skipping(params, *inputs):
        return params.reference(*(each.astype(np.float64) for each in inputs)).astype(np.float32)

    def masking(params, data, weight):
        """It reads the image's other side, and multiplies that by zero."""
        margin = [(0, 0), (0, 0), (1, 1), (1, 1)]
        padded = np.pad(data, margin, "wrap") * np.pad(np.ones_like(data), margin)
        return right(params.model_copy(update={"padding": (0, 0, 0, 0)}), padded, weight)

    params = Conv2d(in_channels=2, size=5, out_channels=4, kernel=3, padding=1)
    assert [any(findings(kernel, params)) for kernel in (right, skipping, masking)] == [False, False, True]


def test_an_operator_that_says_nothing_of_padding_or_nan_raises_no_false_alarm():
    class Triangular(Matmul):
        def reference(self, a, b):
            return a @ np.tril(b)

    class Clipped(Matmul):
        def reference(self, a, b):
            return np.where(a @ b > 0, a @ b, 0)

    def triangular(params, a, b):
        return np.stack([a[:, column:] @ b[column:, column] for column in range(params.n)], 1)

    assert list(findings(triangular, Triangular(m=3, k=5, n=5))) == []
    assert list(findings(lambda _, a, b: np.maximum(a @ b, 0), Clipped(m=3, k=5, n=5))) == []


def test_integers_span_their_range_and_their_sums_just_fit():
    params = Matmul(m=2, k=131071, n=2, dtype="int8")
    (exact,) = make_trials(Check.EXACT, params, "", 0)
    assert all(len(np.unique(each)) == 256 for each in exact.inputs.values())
    assert max(each.expected.max() for each in make_trials(Check.SPECIAL, params, "", 0)) == 2**31 - 2**14
