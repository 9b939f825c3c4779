"""Each choice lets a kernel that makes it pass, and that kernel still fails if it has another fault too."""

import functools

import numpy as np
import pytest
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.elementwise.definition import Add, Cast, Exp, Log, Maximum, Multiply, Relu, Sigmoid, Tanh
from opmatrix.ops.fused.definition import MatmulBiasRelu
from opmatrix.ops.matmul.definition import Matmul
from opmatrix.ops.normalize.definition import LayerNorm, Softmax
from opmatrix.ops.pool.definition import AvgPool2d, MaxPool2d
from opmatrix.ops.reduce.definition import Max, Sum

import opmatrix
from judging import findings
from opmatrix.base.numerics import Numerics

FLUSH, DROP = Numerics(subnormals="flush"), Numerics(nan_in_max="drop")
STEPS, SUMS = Numerics(intermediates="dtype"), Numerics(accumulator="dtype")
TF32, PAIRS = Numerics(products="tf32"), Numerics(int8_pairs="saturate")


def exact(params, *inputs):
    wide = params.reference(*(each.astype("f8") for each in inputs))
    return np.asarray(wide).astype("f4").astype(params.output().dtype)


def flushed(array):
    least = 2.0 ** (-14 if array.dtype == "f2" else -126)
    return np.where(np.abs(array.astype("f4")) < least, array * array.dtype.type(0), array)


def flushing(params, *inputs):
    return flushed(exact(params, *map(flushed, inputs)))


def flushing_its_vectors(params, a, b):
    """The tail of the sum keeps its subnormals."""
    return exact(params, np.concatenate([flushed(a[:, :32]), a[:, 32:]], 1), b)


def pooling_by_fmax(params, data):
    return np.fmax.reduce([data[..., i::2, j::2] for i in (0, 1) for j in (0, 1)])


def in_its_dtype(params, a, b):
    return functools.reduce(np.add, (a[:, [k]] * b[k] for k in range(params.k)))


def summing_in_its_dtype(params, data):
    return functools.reduce(np.add, data.T)


def averaging_in_its_dtype(params, data):
    taps = data.reshape(params.channels, -1).T
    return (functools.reduce(np.add, taps) / data.dtype.type(len(taps))).reshape(params.output().shape)


def rounding_before_the_bias(params, a, b, bias):
    return np.maximum((a.astype("f4") @ b.astype("f4")).astype(a.dtype) + bias, a.dtype.type(0))


def softmax_in_steps(params, x, total=lambda terms: terms.astype("f4").sum(1).astype(terms.dtype)):
    terms = np.exp(x - x.max(1, keepdims=True))
    return terms * (x.dtype.type(1) / total(terms))[:, None]


def layer_norm_in_steps(params, x, gamma, beta):
    wide = x.astype("f4")
    scaled = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + np.float32(1e-5))
    return scaled.astype(x.dtype) * gamma + beta


def tf32(carry):
    def cut(x):
        return np.where(
            np.isnan(x) & bool(carry), x, ((x.view("u4") + np.uint32(carry)) >> 13 << 13).view("f4")
        )

    return lambda params, a, b: cut(a) @ cut(b)


def saturating(first=0, second=0, narrow=lambda pairs: pairs.clip(-(2**15), 2**15 - 1), alone=0):
    """The first `alone` products are a block of their own."""

    def kernel(params, a, b):
        a, b = a.astype("i4"), b.astype("i4")
        products = (a[:, :, None] + first) * (b + second)
        pairs = narrow(np.add.reduceat(products, [*range(0, alone, 2), *range(alone, params.k, 2)], 1))
        return (pairs.sum(1) - first * b.sum(0) - second * a.sum(1)[:, None]).astype("i4")

    return kernel


def off_by(ulps):
    return lambda params, x: np.where((y := exact(params, x)) == 0, y, y + ulps * np.spacing(y))


class Swish(opmatrix.Params):
    """A project's own operator, whose reference branches and has several steps."""

    def inputs(self):
        return {"x": opmatrix.Tensor((300,), self.dtype)}

    def output(self):
        return opmatrix.Tensor((300,), self.dtype)

    def arithmetic(self):
        return opmatrix.Elementwise(ulps=16, signed_zero=False)

    def reference(self, x):
        return np.where(x < -8, 0, x / (1 + np.exp(-x)))


def swish_in_steps(params, x):
    return np.where(x < -8, 0, x / (1 + np.exp(-x))).astype(x.dtype)


class ProductRelu(Multiply):
    def arithmetic(self):
        return opmatrix.Elementwise(signed_zero=False)

    def reference(self, a, b):
        return np.maximum(a * b, 0)


class ScaledProduct(Multiply):
    def reference(self, a, b):
        return a * b * 64


CONV = {"in_channels": 3, "size": 6, "out_channels": 4, "kernel": 3, "padding": 1, "bias": True, "relu": True}
CHOOSERS = [
    (FLUSH, Multiply(shape=33), flushing),
    (FLUSH, Log(shape=33, dtype="bf16"), flushing),
    (FLUSH, Exp(shape=999), flushing),
    (FLUSH, Cast(shape=33, to="fp16"), flushing),
    (FLUSH, Max(shape=(5, 9), axis=1, dtype="fp16"), flushing),
    (FLUSH, Softmax(shape=(3, 65), dtype="fp16"), flushing),
    (FLUSH, Conv2d(**CONV, dtype="bf16"), flushing),
    (FLUSH, Matmul(m=5, k=35, n=9), flushing_its_vectors),
    (DROP, Relu(shape=33), lambda _, x: np.where(x > 0, x, 0)),
    (DROP, Maximum(shape=33), lambda _, a, b: np.fmax(a, b)),
    (DROP, Max(shape=(40, 5), axis=1), lambda _, x: np.fmax.reduce(x, 1)),
    (DROP, MaxPool2d(channels=5, size=6, kernel=2, stride=2), pooling_by_fmax),
    (DROP, Conv2d(**CONV), lambda *each: np.fmax(exact(*each), 0)),
    (DROP, ProductRelu(shape=33), lambda _, a, b: np.where(a * b > 0, a * b, 0)),
    (FLUSH | STEPS, ScaledProduct(shape=99, dtype="fp16"), lambda _, a, b: flushed(a * b) * a.dtype.type(64)),
    (STEPS, Sigmoid(shape=300, dtype="fp16"), lambda _, x: 1 / (1 + np.exp(-x))),
    (STEPS, Swish(dtype="fp16"), swish_in_steps),
    (STEPS, Softmax(shape=(5, 33), dtype="bf16"), softmax_in_steps),
    (STEPS, LayerNorm(shape=(5, 33), dtype="fp16"), layer_norm_in_steps),
    (STEPS, MatmulBiasRelu(m=5, k=33, n=9, dtype="bf16"), rounding_before_the_bias),
    (SUMS, Softmax(shape=(5, 33), dtype="fp16"), lambda p, x: softmax_in_steps(p, x, lambda it: sum(it.T))),
    (SUMS, Matmul(m=3, k=1031, n=5, dtype="bf16"), in_its_dtype),
    (SUMS, Matmul(m=3, k=33, n=5, dtype="fp16"), in_its_dtype),
    (SUMS, Sum(shape=(2, 771), axis=1, dtype="bf16"), summing_in_its_dtype),
    (SUMS, AvgPool2d(channels=5, size=7, kernel=7, dtype="fp16"), averaging_in_its_dtype),
    (TF32, Matmul(m=5, k=2, n=9), tf32(0)),
    (TF32, Matmul(m=5, k=300, n=9), tf32(0x1000)),
    (PAIRS, Matmul(m=5, k=33, n=9, dtype="int8"), saturating(first=128)),
    (PAIRS, Matmul(m=5, k=33, n=9, dtype="int8"), saturating(second=128)),
    (PAIRS, Matmul(m=5, k=34, n=9, dtype="int8"), saturating(first=128, alone=17)),
    (Numerics(ulps=40), Tanh(shape=99), off_by(39)),
    (Numerics(absolute=2e-7), Sigmoid(shape=99), lambda _, x: (1 + np.tanh(x / 2)) / 2),
]
EACH = pytest.mark.parametrize(
    ("numerics", "params", "kernel"),
    CHOOSERS,
    ids=[f"{next(iter(it.choices))}-{type(params).__name__}-{params.dtype}" for it, params, _ in CHOOSERS],
)


@EACH
def test_a_kernel_fails_until_its_choice_is_declared(numerics, params, kernel):
    assert any(findings(kernel, params))
    for seed in range(2):
        assert list(findings(kernel, params, seed=seed, numerics=numerics)) == []


@EACH
def test_it_still_fails_if_it_loses_the_last_element_of_an_input(numerics, params, kernel):
    def without_tail(params, first, *others):
        first = first.copy()
        first[..., -1] = 0
        return kernel(params, first, *others)

    assert any(findings(without_tail, params, numerics=numerics))


class Unfollowable(Swish):
    def reference(self, x):
        return super().reference(np.vectorize(float)(x))


@pytest.mark.parametrize(
    ("numerics", "params", "kernel"),
    [
        (FLUSH, Multiply(shape=33), lambda _, a, b: a * b + np.float32(0)),
        (FLUSH, Exp(shape=999), lambda p, x: exact(p, x) * (x > -86)),
        (FLUSH, Sum(shape=(9, 5), axis=1), lambda p, x: exact(p, np.where(x == flushed(x), x, x * 2**10))),
        (DROP, Exp(shape=33), lambda p, x: exact(p, np.where(np.isnan(x), -np.inf, x))),
        (DROP, Relu(shape=33), lambda _, x: np.where(np.isnan(x), 1, np.maximum(x, 0))),
        (DROP, Matmul(m=5, k=9, n=7), lambda *each: np.where(np.isnan(out := exact(*each)), 0, out)),
        (
            DROP,
            Max(shape=(40, 5), axis=1),
            lambda _, x: functools.reduce(lambda a, b: np.where(a > b, a, b), x.T),
        ),
        (
            STEPS,
            Add(shape=99, dtype="bf16"),
            lambda _, a, b: ((a.astype("f4") + b).view("u4") >> 16).astype("u2").view(a.dtype),
        ),
        (STEPS, Matmul(m=3, k=33, n=5, dtype="fp16"), in_its_dtype),
        (STEPS, Unfollowable(dtype="fp16"), swish_in_steps),
        (
            SUMS,
            Matmul(m=3, k=33, n=5),
            lambda p, a, b: in_its_dtype(p, a.astype("f2"), b.astype("f2")).astype("f4"),
        ),
        (
            SUMS,
            LayerNorm(shape=(3, 64), dtype="bf16"),
            lambda p, x, g, b: exact(p, x, g.astype("f4") * 1.05, b),
        ),
        (
            SUMS,
            LayerNorm(shape=(3, 768), dtype="bf16"),
            lambda p, *x: exact(p.model_copy(update={"epsilon": 1e-6}), *x),
        ),
        (TF32, Matmul(m=5, k=33, n=9), lambda _, a, b: a.astype("bfloat16").astype("f4") @ b),
        (PAIRS, Matmul(m=5, k=33, n=9, dtype="int8"), saturating(128, narrow=lambda it: it.astype("i2"))),
        (Numerics(ulps=40), Tanh(shape=99), off_by(42)),
        (
            Numerics(ulps=40, absolute=0.01),
            Matmul(m=5, k=3, n=9, dtype="int8"),
            lambda *each: exact(*each) + 1,
        ),
        (Numerics(ulps=60000), Tanh(shape=99, dtype="bf16"), lambda p, x: exact(p, x) / x.dtype.type(2)),
    ],
)
def test_a_choice_allows_nothing_beyond_itself(numerics, params, kernel):
    assert any(findings(kernel, params, numerics=numerics))
