"""The checks pass right kernels, whatever their order of summation, and catch wrong ones in fast mode."""

import functools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opmatrix.ops.conv2d.definition import Conv2d

from loop_conv2d import convolve, right, stored
from opmatrix.checks import Check
from opmatrix.oracle.judge import judge_output
from opmatrix.oracle.trials import make_trial
from opmatrix.plan.fast import select_fast
from opmatrix.project import bundled
from strategies import convolutions
from workspace import expand_file

CHECKS = [Check.EXACT, Check.RANDOM]
DTYPES = ["float32", "float16", "bfloat16"]


def dot(terms, dtype):
    """64 dot products of this length."""
    return Conv2d(in_channels=terms, size=(2, 4), out_channels=8, kernel=1, bias=True, dtype=dtype)


def products(trial):
    data, weight, _ = (array.astype(np.float32) for array in trial.inputs.values())
    return data[0][:, None] * weight.transpose(1, 0, 2, 3)


def finish(trial, sums):
    bias = trial.inputs["bias"]
    return (sums + bias.astype(sums.dtype)[:, None, None])[None].astype(bias.dtype)


@given(convolutions(), st.sampled_from(CHECKS), st.integers())
def test_a_right_kernel_passes(params, check, seed):
    trial = make_trial(check, params, "", seed)
    assert judge_output(trial, right(params, *trial.inputs.values())) is None


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("terms", [1, 3, 256, 257, 36864])
class TestDotProducts:
    def test_any_order_passes(self, terms, dtype, check):
        trial = make_trial(check, dot(terms, dtype), "", 0)
        each = products(trial)
        for ordered in (each, each[::-1], np.sort(each, axis=0)):  # sorted, the partial sums are largest
            assert (
                judge_output(trial, finish(trial, np.cumsum(ordered, axis=0, dtype=np.float32)[-1])) is None
            )

    def test_a_lost_term_fails(self, terms, dtype, check):
        trial = make_trial(check, dot(terms, dtype), "", 0)
        each = products(trial)
        each[np.flatnonzero(each.any(axis=(1, 2, 3)))[-1]] = 0
        assert judge_output(trial, finish(trial, each.sum(axis=0))).check is check


@pytest.mark.parametrize("dtype", DTYPES)
def test_exact_inputs_are_signed_and_never_overflow(dtype):
    params = dot(5, dtype)
    trial = make_trial(Check.EXACT, params, "", 0)
    assert all(array.min() < 0 < array.max() for array in trial.inputs.values())
    worst = params.reference(
        *(np.full(each.shape, float(np.abs(each).max())) for each in trial.inputs.values())
    )
    assert worst.max() <= min(2**24, float(ml_dtypes.finfo(trial.inputs["data"].dtype).max))


@pytest.mark.parametrize("narrowed", ["data", "weight"])
def test_bfloat16_that_goes_through_float16_fails(narrowed):
    params = dot(9, "bfloat16")
    trial = make_trial(Check.RANDOM, params, "", 0)
    with np.errstate(all="ignore"):
        inputs = dict(trial.inputs)
        inputs[narrowed] = inputs[narrowed].astype(np.float32).astype(np.float16).astype(ml_dtypes.bfloat16)
        assert judge_output(trial, right(params, **inputs)) is not None


def test_inputs_follow_the_seed_and_the_workload():
    def data(workload, seed):
        return make_trial(Check.RANDOM, dot(3, "fp32"), workload, seed).inputs["data"].tobytes()

    assert data("a", 0) == data("a", 0)
    assert len({data("a", 0), data("a", 1), data("a", -1), data("b", 0)}) == 4


def test_an_inexact_kernel_gets_what_it_declares_and_no_more():
    params = dot(9, "float32")
    trial = make_trial(Check.RANDOM, params, "", 0)
    data, weight, bias = trial.inputs.values()
    tf32 = right(params, *(each.astype(np.float16).astype(np.float32) for each in (data, weight)), bias)
    assert judge_output(trial, tf32) is not None
    assert judge_output(trial, tf32, inexact=2**-10) is None
    assert judge_output(trial, finish(trial, products(trial)[1:].sum(axis=0)), inexact=2**-7) is not None


def test_a_finding_says_how_many_where_and_the_worst():
    params = Conv2d(in_channels=1, size=(4, 20), out_channels=10, kernel=1)
    trial = make_trial(Check.EXACT, params, "", 0)
    output = trial.expected.astype(np.float32)
    output[0, 8:, :, ::2] += 2
    output[0, 9, 3, 6] += 4
    finding = judge_output(trial, output, "NCHW")
    expected = trial.expected[0, 9, 3, 6]
    assert finding.summary == "80 of 800 elements (10%) wrong"
    assert finding.details == (
        "where: N: all of 1; C: 8..9 of 10; H: all of 4; W: 0, 2, 4, 6, ..., 18 of 20",
        f"worst: [0, 9, 3, 6] is {expected + 6:.0f}, expected {expected:.0f}: off by 6 against a bound of 0",
    )


def changed(**changes):
    """A kernel that misreads its parameters, cropped or padded to the right shape."""

    def kernel(params, data, weight, bias=None):
        wrong = params.model_copy(update={key: change(params) for key, change in changes.items()})
        top, left, bottom, right = wrong.padding
        sums = convolve(
            wrong.model_copy(update={"padding": (top, left, bottom + 99, right + 99)}), data, weight, bias
        )
        return stored(params, sums[:, :, : params.out_size[0], : params.out_size[1]], data.dtype)

    return kernel


def spoiled(spoil):
    """A kernel whose NCHW float32 sums are spoiled before they are stored."""
    return lambda params, *inputs: stored(params, spoil(convolve(params, *inputs)), inputs[0].dtype)


def without_tail(axis, vector):
    def spoil(sums):
        if sums.shape[axis] > vector:
            np.moveaxis(sums, axis, 0)[sums.shape[axis] // vector * vector :] = 0
        return sums

    return spoiled(spoil)


def truncating(params, data, weight, bias=None):
    sums = convolve(params, data, weight, bias)
    kept = np.uint32(0xFFFFFFFF << (23 - ml_dtypes.finfo(data.dtype).nmant) & 0xFFFFFFFF)
    return stored(params, (np.ascontiguousarray(sums).view(np.uint32) & kept).view(np.float32), data.dtype)


def rounding_before_the_bias(params, data, weight, bias=None):
    sums = right(params.model_copy(update={"relu": False}), data, weight)
    if bias is not None:
        sums += bias if params.layout == "NHWC" else bias[:, None, None]
    return np.maximum(sums, 0).astype(data.dtype) if params.relu else sums


FAULTS = {
    "swapped strides": changed(stride=lambda params: params.stride[::-1]),
    "swapped dilations": changed(dilation=lambda params: params.dilation[::-1]),
    "no dilation": changed(dilation=lambda params: (1, 1)),
    "left padding from the right": changed(padding=lambda p: (p.padding[0], p.padding[3], 0, 0)),
    "top padding from the bottom": changed(padding=lambda p: (p.padding[2], p.padding[1], 0, 0)),
    "no relu": changed(relu=lambda params: False),
    "always relu": changed(relu=lambda params: True),
    "no bias": lambda params, data, weight, bias=None: right(params, data, weight),
    "lost sign": lambda params, data, *rest: right(params, np.abs(data), *rest),
    "channel tail": without_tail(1, 16),
    "width tail": without_tail(3, 16),
    "first image only": spoiled(lambda sums: np.broadcast_to(sums[:1], sums.shape)),
    "3x3 special case": lambda p, *inputs: right(p, *inputs) * (p.traits()["special case"] != "Winograd"),
    "truncation": truncating,
    "rounding before the bias": rounding_before_the_bias,
}


@functools.cache
def fast_workloads():
    expansion, params = expand_file(bundled("matrices") / "conv2d.yaml")
    chosen = {case.workload for case in select_fast(expansion.cases, lambda case: True)}
    return [params[each.id] for each in sorted(chosen, key=lambda each: (each.products, each.id))]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fault", FAULTS)
def test_fast_mode_catches_a_fault_in_any_one_dtype(fault, dtype):
    trials = (
        (params, make_trial(check, params, "", 0))
        for params in fast_workloads()
        if params.dtype == dtype
        for check in CHECKS
    )
    caught = any(
        judge_output(trial, FAULTS[fault](params, *trial.inputs.values())) for params, trial in trials
    )
    is_no_fault = dtype == "float32" and fault in {"truncation", "rounding before the bias"}
    assert caught != is_no_fault
