"""What may go either way, what is refused, and what declared numerics allow."""

import math

import ml_dtypes
import numpy as np
import pytest

import opmatrix
from deriving import failures, operator, trials
from judging import make_trials
from opmatrix import Tensor
from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError
from opmatrix.base.numerics import Numerics
from opmatrix.oracle.judge import OutputJudge

SHAPE = (4, 24)
TABLE = np.linspace(0.1, 0.9, 5)


def in_bfloat16(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def adds_to_an_outside_array(x):
    alias = spare = np.tri(*SHAPE)
    alias += x
    return spare + x


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: abs(np.fft.rfft(x)), r"for np.fft.rfft, at .*test_rules.py:\d+: .*np.fft.rfft"),
        (lambda x: np.linalg.svd(x)[1], "np.linalg.svd"),
        (lambda x: np.argpartition(x, 2), "np.argpartition"),
        (lambda x: np.spacing(x), "for spacing"),
        (lambda x: np.hypot.reduce(x), "hypot.reduce"),
        (lambda x: x if x[0, 0] * 0.1 * 10 >= x[0, 0] + 1e-30 else -x, "a branch, a mask or an index that"),
        (lambda x: x * math.exp(x[0, 0]), "Python float"),
        (lambda x: np.vectorize(lambda it: it / 3)(x), r"np.vectorize\(<lambda>\)"),
        (lambda x: x.view(np.int64), "an array's view"),
        (lambda x: np.pad(x, 1, "mean"), "np.pad with mode 'mean'"),
        (lambda x: x * 1j.imag + (x * 1j).real, "complex128"),
        (lambda x: np.lib.stride_tricks.as_strided(x, (2,)), "write into one, inside numpy's as_strided"),
        (lambda x: TABLE[(x > 0).astype(int)] / 3, "plain arrays alone"),
        (adds_to_an_outside_array, "lies outside the one that its steps give"),
        (lambda x: x + np.random.default_rng().random(), "lies outside the one that its steps give"),
        (lambda x: x * 0, "would pass a constant out0"),
        (lambda x: (x + 1e15) - 1e15, "would pass a constant out0"),
        (lambda x: opmatrix.unjudged(x, True), "would pass a constant out0"),
        (lambda x: (x, np.sqrt(-1 - x * x)), "would pass a constant out1"),
    ],
)
def test_refusals_name_their_cause(reference, words):
    zeros = np.zeros
    with pytest.raises(InputError, match=words):
        list(trials(operator(reference, SHAPE)))
    assert np.zeros is zeros


def test_a_workload_that_an_extent_of_one_makes_constant_is_still_checked():
    params = operator(lambda x: np.exp(x - x.max(1, keepdims=True)), (4, 1))
    assert not failures(params, lambda x: np.exp(x - x))
    assert failures(params, np.zeros_like)


def test_indices_without_a_domain_get_a_hint():
    with pytest.raises(InputError, match=r"between=\(0, n - 1\)"):
        list(trials(operator(lambda x, y: x[y], SHAPE, Tensor((3,), "int32"))))


def test_inputs_keep_to_their_domains_and_generators():
    scale, index = Tensor(SHAPE, "bfloat16", between=(0.3, 0.7)), Tensor((9,), "int32", between=(-2, 3))
    rising = Tensor((5,), "float32", generator=lambda random: np.cumsum(random.random(5)))
    params = operator(lambda x, y, z: x[y] * z[-1], scale, index, rising, samples=[("own", {"y": [1] * 9})])
    made = list(trials(params))
    x, y, z = (np.concatenate([each.inputs[name] for each in made]).astype(float) for name in "xyz")
    assert 0.3 <= x.min() < 0.31 < 0.69 < x.max() <= 0.7
    assert (y.min(), y.max()) == (-2, 3)
    assert (np.diff(z) > 0).all()
    assert [each.inputs["y"].tolist() for each in made if each.theme == "own"] == [[[1] * 9]]


def test_a_sample_that_the_reference_refuses_is_an_error():
    def mean(x, y):
        return np.average(x, weights=y)

    assert list(trials(operator(mean, (4,), (4,))))
    with pytest.raises(
        InputError, match=r"launch 'empty' of sample_inputs.* can't be judged: Weights sum to zero"
    ):
        list(trials(operator(mean, (4,), (4,), samples=[("empty", {"y": np.zeros(4)})])))


def last_of_ties(x):
    return x.shape[1] - 1 - np.argmax(x[:, ::-1], 1)


def test_ties_may_go_any_way_unless_the_sort_is_stable():
    assert not failures(operator(lambda x: np.argmax(x, 1), SHAPE), last_of_ties)
    first = operator(lambda x: np.argsort(-np.nan_to_num(x), 1, kind="stable")[:, 0], SHAPE)
    assert not failures(first, lambda x: np.argmax(np.nan_to_num(x), 1))
    assert failures(first, lambda x: last_of_ties(np.nan_to_num(x)))


def test_tied_indices_must_differ_and_hold_the_right_keys():
    def top(x, pick=lambda order: order[:, :3]):
        indices = pick(np.argsort(-x, 1))
        return np.take_along_axis(x, indices, 1), indices

    def repeating(x):
        values, indices = top(x)
        return values, np.where(values == values[:, :1], indices[:, :1], indices)

    def from_the_end(x):
        values, indices = top(x[:, ::-1])
        return values, x.shape[1] - 1 - indices

    params = operator(top, (4, 600))
    made = list(trials(params))
    assert not failures(params, from_the_end, made)
    assert {each.split(": ")[1] for each in failures(params, repeating, made)} == {"output out1"}
    assert failures(params, lambda x: top(x, lambda order: order[:, [0, 1, 3]]), made)


def test_a_rounding_may_go_either_way_only_where_its_operand_is_in_doubt():
    def half_away(x):
        return np.trunc(x + np.copysign(np.minimum(abs(x), 0.5), x).astype(float))

    assert failures(operator(np.rint, SHAPE), half_away)
    computed = operator(lambda x: np.rint(x / 3 * 3) + 1, SHAPE)
    assert not failures(computed, lambda x: half_away(x) + 1)
    assert failures(computed, lambda x: np.floor(x) + 1)


def test_only_marked_outputs_are_unjudged():
    params = operator(lambda x, y: opmatrix.unjudged(x, ~y), SHAPE, Tensor(SHAPE, "bool"))
    assert not failures(params, lambda x, y: np.where(y, x, np.nan))
    assert failures(params, lambda x, y: np.where(y, np.nan, x))
    trial = next(trials(params))
    x, y = trial.inputs.values()
    assert not OutputJudge(params, Numerics()).judge(trial, x, unwritten=~y)
    assert OutputJudge(params, Numerics()).judge(trial, x, unwritten=y)


def test_only_marked_values_may_be_rounded():
    def kernel(x, y):
        return in_bfloat16(np.tanh(x)) @ y.T

    marked = operator(lambda x, y: opmatrix.roundable(np.tanh(x), "bfloat16") @ y.T, SHAPE, SHAPE)
    assert not failures(marked, kernel)
    assert failures(operator(lambda x, y: np.tanh(x) @ y.T, SHAPE, SHAPE), kernel)


def flushed(values):
    return np.where(abs(values) < 2.0**-126, 0, values)


def in_turn(terms):
    return np.cumsum(terms.astype(ml_dtypes.bfloat16), 1)[:, -1]


CHOICES = [
    (
        "float32",
        Numerics(subnormals="flush"),
        lambda x, y: np.maximum(flushed(flushed(x) * flushed(y)), 0).sum(1),
    ),
    ("float32", Numerics(nan_in_max="drop"), lambda x, y: np.fmax(x * y, 0).sum(1)),
    ("float32", Numerics(ulps=300), lambda x, y: np.maximum(x * y, 0).sum(1) * np.float32(1.00001)),
    ("bfloat16", Numerics(intermediates="dtype"), lambda x, y: np.maximum(in_bfloat16(x * y), 0).sum(1)),
    ("bfloat16", Numerics(accumulator="dtype"), lambda x, y: in_turn(np.maximum(x * y, 0))),
]


@pytest.mark.parametrize(("dtype", "numerics", "kernel"), CHOICES, ids=[str(each[1]) for each in CHOICES])
def test_a_choice_allows_its_own_arithmetic_and_no_lost_term(dtype, numerics, kernel):
    params = operator(lambda x, y: np.maximum(x * y, 0).sum(1), SHAPE, SHAPE, dtype=dtype)
    made = list(trials(params))
    assert failures(params, kernel, made)
    assert failures(params, kernel, made, numerics) == []
    assert failures(params, lambda x, y: kernel(x[:, :-1], y[:, :-1]), made, numerics)


def test_a_maximum_may_drop_a_signalling_float16_nan():
    params = operator(lambda x: x.max(1), (2, 3), dtype="float16")
    found = failures(params, lambda x: np.fmax.reduce(x * 1, 1), numerics=Numerics(nan_in_max="drop"))
    assert found == []


def test_inputs_are_added_until_each_end_of_a_long_row_matters():
    params = operator(lambda x: x.min(), (5000,))
    made = list(trials(params))
    assert "spiked" in {each.theme for each in made}
    finite = [each for each in made if each.check == "random"]
    assert failures(params, lambda x: x[1:].min(), finite)
    assert failures(params, lambda x: x[:-1].min(), finite)


@pytest.mark.parametrize("numerics", [Numerics(), Numerics(subnormals="flush")], ids=str)
def test_a_bias_under_a_long_rows_worst_case_fails_the_spread(numerics):
    def normalised(x, ddof=0):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True, ddof=ddof) + 1e-5)

    params = operator(normalised, (2, 4096))
    made = [each for each in trials(params) if each.theme == "ordinary"]
    assert not failures(params, normalised, made, numerics)
    assert failures(params, lambda x: normalised(x, 1), made, numerics)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_variance_taken_in_one_pass_fails_in_a_long_row(dtype):
    def normalised(x, variance=lambda x: x.var(1, keepdims=True)):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(variance(x) + 1e-5)

    def in_one_pass(x):
        return np.maximum((x * x).mean(1, keepdims=True) - x.mean(1, keepdims=True) ** 2, 0)

    params = operator(normalised, (2, 4096), dtype=dtype)
    made = [each for each in make_trials(Check.RANDOM, params, "", 0) if each.theme == "nearly-constant"]
    assert not failures(params, normalised, made)
    assert failures(params, lambda x: normalised(x, in_one_pass), made)


def test_inputs_are_passed_by_name_if_the_reference_has_their_names():
    class Difference(opmatrix.Params):
        def inputs(self):
            return {"a": self.output(), "b": self.output()}

        def output(self):
            return Tensor(SHAPE, self.dtype)

        def reference(self, b, a):
            return a - b

    assert not failures(Difference(), lambda a, b: a - b)


def test_a_kernel_may_regroup_terms_although_an_infinite_input_then_gives_nan():
    assert not failures(
        operator(lambda x, y: 0.9 * x + 0.1 * y, SHAPE, SHAPE), lambda x, y: x + 0.1 * (y - x)
    )
    assert failures(operator(lambda x: 2 * x, SHAPE), lambda x: 3 * x - x)


def test_a_gross_error_is_not_put_down_to_rounding():
    params = operator(lambda x: np.exp(x).sum(1), (2, 2000), dtype="bfloat16")
    trial = next(trials(params))

    def suggested(factor):
        judge = OutputJudge(params, Numerics())
        judge.judge(trial, (trial.expected * factor).astype(ml_dtypes.bfloat16))
        return {
            key for _, found in judge.explainer.candidates() for it in found.values() for key in it.choices
        }

    assert "accumulator" in suggested(1.03)
    assert suggested(0.5) == set()
