"""The other bounds: each rejects a lost term at every length, and an error just beyond what it states."""

import numpy as np
import pytest
from opmatrix.ops.elementwise.definition import Add, Cast, Exp, Log, Relu, Sigmoid, Tanh
from opmatrix.ops.fused.definition import LogExpAdd
from opmatrix.ops.normalize.definition import LayerNorm, Softmax
from opmatrix.ops.pool.definition import AvgPool2d
from opmatrix.ops.reduce.definition import Max, Sum

import opmatrix
from judging import checks, findings, make_trials
from opmatrix.api.arrays import bits, numpy_dtype
from opmatrix.base.checks import Check

DTYPES = ["float32", "float16", "bfloat16"]


def softmax(x, kept):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms[:, kept].sum(-1, keepdims=True)


def layer_norm(x, gamma, beta, *, for_mean=slice(None), for_variance=slice(None)):
    length = x.shape[-1]
    deviation = x - x[:, for_mean].sum(-1, keepdims=True) / length
    variance = np.square(deviation)[:, for_variance].sum(-1, keepdims=True) / length
    return deviation / np.sqrt(variance + 1e-5) * gamma + beta


def over_rows(operator):
    return lambda length, dtype: operator(shape=(4, length), axis=-1, dtype=dtype)


def pooled(length, dtype):
    return AvgPool2d(channels=4, size=(1, length), kernel=(1, length), dtype=dtype)


SUMS = {
    "sum": (over_rows(Sum), lambda kept, x: x[:, kept].sum(-1)),
    "max": (over_rows(Max), lambda kept, x: x[:, kept].max(-1)),
    "mean": (pooled, lambda kept, x: x[..., kept].sum(-1, keepdims=True) / x.shape[-1]),
    "softmax": (over_rows(Softmax), lambda kept, x: softmax(x, kept)),
    "layer_norm's mean": (over_rows(LayerNorm), lambda kept, *inputs: layer_norm(*inputs, for_mean=kept)),
    "layer_norm's variance": (over_rows(LayerNorm), lambda kept, *each: layer_norm(*each, for_variance=kept)),
}


def in_float32(function, *first):
    def kernel(params, *inputs):
        result = function(*first, *(each.astype(np.float32) for each in inputs))
        return np.asarray(result).astype(numpy_dtype(params.output().dtype))

    return kernel


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [2, 17, 256, 4099])
@pytest.mark.parametrize("name", SUMS)
def test_a_lost_term_fails(name, length, dtype):
    workload, function = SUMS[name]
    params = workload(length, dtype)
    check = Check.EXACT if name in {"sum", "max"} else Check.RANDOM
    assert list(findings(in_float32(function, slice(None)), params, check)) == []
    for kept in (slice(1, None), slice(-1)):
        assert any(findings(in_float32(function, kept), params, check))


def test_every_place_of_a_row_wins_a_maximum_once():
    trials = make_trials(Check.EXACT, Max(shape=(67, 1031), axis=1, dtype="bf16"), "", 0)
    assert len(np.unique(np.concatenate([each.inputs["data"].argmax(-1).ravel() for each in trials]))) == 1031


@pytest.mark.parametrize(("operator", "ulps"), [(Exp, 4), (Log, 4), (Tanh, 5), (Sigmoid, 11)])
def test_a_function_gets_its_stated_ulps_and_no_more(operator, ulps):
    def off_by(count):
        def kernel(params, data):
            exact = params.reference(data.astype(np.float64))
            ulp = np.ldexp(1.0, np.frexp(exact)[1] - 24)
            return np.where(np.isfinite(exact) & (exact != 0), exact + count * ulp, exact).astype(np.float32)

        return kernel

    params = operator(shape=300)
    assert list(findings(off_by(ulps), params)) == list(findings(off_by(-ulps), params)) == []
    assert any(findings(off_by(ulps + 1), params))
    assert any(findings(off_by(-ulps - 1), params))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operator", [Add, LogExpAdd])
def test_a_lost_operand_fails(operator, dtype):
    assert any(findings(lambda _, a, b: a, operator(shape=1, dtype=dtype), Check.RANDOM))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("shape", [256, (7, 143), 70000])
def test_exhaustive_has_every_value(shape, dtype):
    trials = make_trials(Check.EXHAUSTIVE, Exp(shape=shape, dtype=dtype), "", 0)
    assert len(np.unique(np.concatenate([bits(each.inputs["data"]).ravel() for each in trials]))) == 2**16


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        (Relu(shape=256, dtype="bf16"), "exact random special exhaustive"),
        (Relu(shape=255, dtype="bf16"), "exact random special"),
        (Exp(shape=256), "random special"),
        (Add(shape=256, dtype="bf16"), "exact random special"),
        (Cast(shape=256, dtype="fp16"), "exact random special exhaustive"),
        (pooled(9, "fp32"), "random special"),
    ],
)
def test_which_checks_apply(params, expected):
    assert " ".join(checks(params)) == expected


def test_every_special_value_meets_every_place_whatever_the_seed():
    trials, reseeded = (make_trials(Check.SPECIAL, Cast(shape=33, to="bf16"), "", seed) for seed in (0, 1))
    data, again = (bits(np.concatenate([each.inputs["data"] for each in own])) for own in (trials, reseeded))
    assert (data == again).all()
    wanted = {0x7F800001, 0x7FFFFFFF, 0xFF800000, 0x80000000, 0x00000001, 0x7F7FFFFF, 0x7F7F8000, 0x7F7F7FFF}
    assert all(wanted <= set(place.tolist()) for place in data.T)


@pytest.mark.parametrize(
    ("error", "message"), [(np.inf, "any kernel might pass"), (np.nan, "NaN or a negative"), (-1, "negative")]
)
def test_a_bound_that_judges_nothing_is_refused(error, message):
    class Loose(Exp):
        accuracy = opmatrix.Elementwise(error=lambda data: error)

    with pytest.raises(ValueError, match=message):
        list(make_trials(Check.RANDOM, Loose(shape=9), "", 0))


def test_a_large_workload_is_judged_one_launch_at_a_time():
    assert {trial.launches for trial in make_trials(Check.EXACT, Relu(shape=2**20), "", 0)} == {1}


@pytest.mark.parametrize("through", [np.float64, np.float32])
def test_a_16_bit_result_may_be_rounded_directly_or_through_float32(through):
    class Cubic(Add):
        def reference(self, a, b):
            return a * a * b + a

    def kernel(params, a, b):
        return params.reference(a.astype(np.float64), b.astype(np.float64)).astype(through).astype(np.float16)

    assert list(findings(kernel, Cubic(shape=60000, dtype="fp16"), Check.RANDOM)) == []


@pytest.mark.parametrize(
    ("length", "fault"),
    [(1031, "one pass"), (2048, "unbiased"), (4096, "through float16")],
)
def test_a_long_layer_norm_is_still_held_tightly(length, fault):
    def kernel(params, x, gamma, beta):
        mean = x.mean(-1, keepdims=True)
        variance = x.var(-1, ddof=fault == "unbiased", keepdims=True)
        if fault == "one pass":
            variance = np.maximum(np.square(x).mean(-1, keepdims=True) - mean * mean, 0)
        normalised = (x - mean) / np.sqrt(variance + np.float32(1e-5))
        return (normalised.astype(np.float16) if fault == "through float16" else normalised) * gamma + beta

    assert any(findings(kernel, LayerNorm(shape=(2, length)), Check.RANDOM))
