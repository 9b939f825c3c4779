"""Large cases in miniature: folds are a few thousand elements, and offsets wrap at 2**13 and 2**14."""

import math
import os
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.elementwise.definition import Add, Log, Relu
from opmatrix.ops.fused.definition import MatmulBiasRelu
from opmatrix.ops.matmul.definition import Matmul
from opmatrix.ops.normalize.definition import LayerNorm, Softmax
from opmatrix.ops.pool.definition import AvgPool2d, MaxPool2d
from opmatrix.ops.reduce.definition import Max, Sum

import opmatrix
from judging import checks
from opmatrix.api.arrays import bits
from opmatrix.api.registry import REGISTRY
from opmatrix.base.checks import PLAIN_CHECKS, Allowance, Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import STRICT, Numerics
from opmatrix.base.process.memory import anonymous_file
from opmatrix.matrix.model import Workload
from opmatrix.oracle.describe import counted, places
from opmatrix.oracle.folding import choice
from opmatrix.oracle.folding.tiling import Repeated, Tiling
from opmatrix.running.large_examination import LargeExamination, LargeFixture
from opmatrix.running.messages import Task

WRAP = 2**13


@contextmanager
def miniature():
    limits = {"WANTED_ELEMENTS": 2**10, "MOST_ELEMENTS": 2**13, "_MOST_PROBED_ELEMENTS": 2**15}
    with mock.patch.multiple(choice, _WRAPS=(WRAP, 2 * WRAP), _HALF_STRETCH=8, **limits):
        yield


def fold_of(params):
    with miniature():
        return choice.choose_fold(params)


def examined(params, kernel, only=None, heavy=True, known=(), numerics=STRICT):
    """Takes `kernel(out, *inputs)` through a large case's checks, and returns the oracle's last reply."""
    fold, memory = fold_of(params), anonymous_file()
    assert fold
    workload = Workload(params.label(), "op", params.model_dump_json(), (), 0, 0, nbytes=heavy << 30)
    own = tuple(each for each in checks(params) if each in (only or PLAIN_CHECKS))
    task = Task(
        workload, SimpleNamespace(inexact=0.0), None, own, 0, memory, None, False, False, known, numerics
    )
    with mock.patch.dict(REGISTRY.operators, op=SimpleNamespace(params=type(params))):
        fixture = LargeFixture(workload, 0, memory, fold)
    os.close(memory)
    for launch, progress in enumerate(LargeExamination(task, fixture).steps):
        assert launch or not progress.sampled  # of a kernel that crashes at once, nothing was judged
        if progress.upcoming:
            with np.errstate(all="ignore"):
                kernel(fixture.buffers.output, *fixture.buffers.inputs.values())
    assert set(progress.judged) == set(own)
    return progress


def right(params):
    def kernel(out, *inputs):
        result = params.reference(*(each.astype(np.float64) for each in inputs))
        out[...] = result if out.dtype == np.int32 else result.astype(np.float32)

    return kernel


@st.composite
def workloads(draw):
    def number(least, most):
        return draw(st.integers(least, most))

    def choose(*values):
        return draw(st.sampled_from(values))

    dtype, shape = choose("float32", "float16", "bfloat16"), (number(100, 200), number(90, 130))
    window = {
        "size": choose((number(130, 150), 9), (9, number(260, 300))),
        "kernel": (number(2, 4), number(2, 3)),
        "stride": (number(1, 3), number(1, 2)),
        "padding": tuple(number(0, 1) for _ in range(4)),
        "layout": choose("NCHW", "NHWC"),
        "dtype": dtype,
    }
    product = {"m": choose(1, 40), "k": number(2, 20), "n": number(600, 700), "transpose_b": choose(0, 1)}
    return choose(
        lambda: Log(shape=shape, dtype=dtype),
        lambda: Add(shape=shape, b_shape=choose(shape, shape[1:], (shape[0], 1)), dtype=dtype),
        lambda: choose(Softmax, LayerNorm)(shape=shape, axis=choose(0, 1), dtype=dtype),
        lambda: choose(Sum, Max)(shape=shape, axis=choose(0, 1, (0, 1)), dtype=dtype),
        lambda: choose(Matmul, MatmulBiasRelu)(**product, dtype=choose(dtype, "int8")),
        lambda: Matmul(m=2, k=number(9000, 9100), n=3, dtype=choose(dtype, "int8")),
        lambda: MaxPool2d(channels=2, ceil_mode=choose(0, 1), **window),
        lambda: AvgPool2d(channels=2, ceil_mode=choose(0, 1), count_include_pad=choose(0, 1), **window),
        lambda: Conv2d(in_channels=2, out_channels=2, groups=number(1, 2), bias=choose(0, 1), **window),
    )()


@settings(max_examples=20)
@given(workloads())
def test_a_right_kernel_passes(params):
    only = {*PLAIN_CHECKS, Check.SPECIAL}
    assert examined(params, right(params), only).findings == ()


@settings(max_examples=20)
@given(workloads(), st.lists(st.floats(0, 1), min_size=1, max_size=3), st.booleans())
def test_any_wrong_output_is_found_and_placed(params, shares, unwritten):
    tensor = params.output()
    wrong = np.zeros(tensor.shape, bool)
    wrong.reshape(-1)[[round(each * (tensor.size - 1)) for each in shares]] = True

    def kernel(out, *inputs):
        before = out.copy()
        right(params)(out, *(np.abs(each) if isinstance(params, Log) else each for each in inputs))
        bits(out)[wrong] = bits(before if unwritten else np.full_like(out, 54321))[wrong]

    if isinstance(params, Log):  # half of its references are NaN, which would split the findings
        params = Relu(shape=params.shape, dtype=params.dtype)
    first = examined(params, kernel).findings[0]
    assert first.summary.startswith(counted(wrong))
    assert ("never written" in first.summary) == unwritten
    assert first.details[0] == f"where: {places(wrong, tensor.axes)}"


@pytest.mark.parametrize("distance", [WRAP // 2, WRAP, 2 * WRAP])
@pytest.mark.parametrize(
    "params",
    [
        Relu(shape=2 * WRAP + 9, dtype="float16"),
        Add(shape=(167, 99), b_shape=99, dtype="float16"),
        Softmax(shape=(167, 99), dtype="float16"),
        Sum(shape=2 * WRAP + 3, dtype="float16"),
        Max(shape=2 * WRAP + 3, dtype="float16"),
        Matmul(m=167, k=99, n=2, dtype="float16"),
    ],
    ids=lambda params: type(params).__name__,
)
def test_an_offset_that_wraps_is_caught(params, distance):
    def kernel(out, first, *others):
        wrapped = first.reshape(-1)[np.arange(first.size) % distance].reshape(first.shape)
        right(params)(out, wrapped, *others)

    assert examined(params, kernel).findings


def test_a_grid_that_is_split_at_65535_without_an_offset_is_caught():
    for rows in (65_536, 65_792, 66_000):  # halving these reaches the primes 257 and 17
        for columns in (1, 2, 30):
            fold = fold_of(Relu(shape=(rows, columns)))
            assert not fold.inputs["data"].hides(65_535 * columns)


@given(st.lists(st.tuples(st.integers(1, 7), st.integers(1, 7)), min_size=1, max_size=3), st.integers(1, 99))
def test_hides_agrees_with_the_tiles(axes, distance):
    tiling = Tiling(tuple(Repeated(max(each), min(each)) for each in axes))
    shape = [min(each) for each in axes]
    sources = tiling.expanded(np.arange(math.prod(shape)).reshape(shape)).reshape(-1)
    assert tiling.hides(distance) == (sources[distance:] == sources[:-distance]).any()


def test_a_heavy_softmax_that_leaves_the_last_element_out_of_its_sum_is_caught():
    params = Softmax(shape=(13, 9000), dtype="bfloat16")

    def kernel(out, data):
        terms = np.exp((wide := data.astype(np.float64)) - wide.max(1, keepdims=True))
        out[...] = (terms / terms[:, :-1].sum(1, keepdims=True)).astype(np.float32)

    assert any("peaked" in each.summary for each in examined(params, kernel).findings)


def test_a_long_sum_has_few_launches_and_says_what_it_sampled():
    params, launches = Sum(shape=20_000), []

    def kernel(out, data):
        launches.append(np.count_nonzero(data))
        out[...] = data[:-1].sum(dtype=np.float64)

    progress = examined(params, kernel, heavy=False)
    assert [each.check for each in progress.findings] == [Check.EXACT, Check.RANDOM]
    assert len(launches) == 24
    assert f"data holds 0 but for a sample of {launches[0]} of each 20,000 terms" in progress.sampled


@pytest.mark.parametrize(("also_wrong", "excused"), [([], {True}), ([-40], {True, False})])
def test_a_known_tail_is_counted_from_the_end_of_the_large_output(also_wrong, excused):
    params = Relu(shape=(20 * 31, 33))
    within = (Allowance(last=(("flat", 7),), output=("finite",)),)
    known = (KnownFailure(Check.EXACT, "a tail", Location("m.yaml"), within=within),)

    def kernel(out, data):
        right(params)(out, data)
        out.reshape(-1)[[*range(-7, 0), *also_wrong]] = 54321

    findings = examined(params, kernel, {Check.EXACT}, known=known).findings
    assert {each.excuse is not None for each in findings} == excused


def test_numerics_apply_under_a_window():
    params = Conv2d(
        in_channels=2, size=(150, 9), out_channels=2, kernel=3, padding=1, bias=True, dtype="bf16"
    )

    def rounds_before_the_bias(out, data, weight, bias):
        sums = params.reference(data.astype(np.float64), weight.astype(np.float64))
        out[...] = sums.astype(np.float32).astype(out.dtype) + bias[:, None, None]

    assert examined(params, rounds_before_the_bias).findings
    assert not examined(params, rounds_before_the_bias, numerics=Numerics(intermediates="dtype")).findings


def test_a_changed_input_is_placed():
    params = Relu(shape=20_000)

    def kernel(out, data):
        right(params)(out, data)
        data[17_001] = 1234

    (finding,) = examined(params, kernel).findings
    assert (finding.check, finding.details[0]) == (Check.INPUTS, "where: axis 0: 17001 of 20000")


class Rows(opmatrix.Params):
    rows: int = 3000
    columns: int = 5
    valid: int = 10**9

    def inputs(self):
        return {"data": self.output()}

    def output(self):
        return opmatrix.Tensor((self.rows, self.columns), self.dtype)

    def arithmetic(self):
        return opmatrix.Elementwise(signed_zero=False)

    def reference(self, data):
        return data * (np.arange(self.rows) < self.valid)[:, None]


class FixedMask(Rows):
    def reference(self, data):
        return data * (np.arange(self.rows) < 2500)[:, None]


class Reversed(Rows):
    def reference(self, data):
        return data[::-1]


class Scaled(Rows):
    def reference(self, data):
        return data / self.rows


class InBlocks(Rows):
    def reference(self, data):
        return data[np.arange(self.rows) // 32 * 32]


class MaskedSum(Rows):
    def inputs(self):
        return {"data": opmatrix.Tensor((self.rows, 1), self.dtype)}

    def output(self):
        return opmatrix.Tensor((1,), self.dtype)

    def arithmetic(self):
        return opmatrix.SumOfProducts(terms=self.rows, factors=("data",))

    def reference(self, data):
        return data[: self.valid].sum(0)


@pytest.mark.parametrize(
    "params",
    [
        Rows(rows=10**6, columns=1, valid=900_000),  # beyond the reach of any probe
        MaskedSum(rows=10**6, valid=900_000),
        FixedMask(),
        Reversed(),
        Scaled(),
        InBlocks(),
        Softmax(shape=20_000),
        LayerNorm(shape=20_000),
    ],
    ids=lambda params: type(params).__name__,
)
def test_an_axis_on_which_the_place_matters_is_not_folded(params):
    assert fold_of(params) is None


def test_the_other_axes_of_such_an_operator_are_folded():
    params = Rows(rows=60, columns=900, valid=50)
    assert fold_of(params).small.rows == 60
    assert examined(params, right(params)).findings == ()
