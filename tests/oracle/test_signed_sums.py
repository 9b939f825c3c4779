"""Sums whose terms are subtracted or scaled: right kernels pass in any order, and wrong ones fail."""

from typing import ClassVar

import numpy as np
import pytest

import opmatrix
from judging import findings
from opmatrix.api.arrays import numpy_dtype
from opmatrix.base.checks import Check
from opmatrix.oracle.terms import weights_of
from workspace import table

N = 12
PAIR, TRIPLE = {"a": (2, N), "b": (2, N)}, {"a": (3, N), "b": (3, N)}
LAST_NEGATED = np.float32([1] * (N - 1) + [-1])


def dot(length, **more):
    return {"a": (length, N), "b": (length, N), **more}


def rolled(array, by):
    return np.roll(array, -by, 0)


# The inputs' shapes, the count of products, and a function that lists each output's terms.
SUMS = {
    "determinant": (PAIR, 2, lambda a, b: [a[0] * b[0], -a[1] * b[1]]),
    "negated": (dot(5), 5, lambda a, b: -a * b),
    "one output subtracts": (PAIR, 2, lambda a, b: [a[0] * b[0], LAST_NEGATED * a[1] * b[1]]),
    "complex": (PAIR, 2, lambda a, b: [a[0] * b, np.stack([-a[1] * b[1], a[1] * b[0]])]),
    "cross": (TRIPLE, 2, lambda a, b: [rolled(a, 1) * rolled(b, 2), -rolled(a, 2) * rolled(b, 1)]),
    "shared input": (PAIR, 4, lambda a, b: [a[0] * b[0], -a[0] * b[1], -a[1] * b[0], a[1] * b[1]]),
    "zero diagonal": ({"a": (6,), "b": (6,)}, 2, lambda a, b: [a[:, None] * b, -a * b[:, None]]),
    "subtracted bias": (dot(3, bias=(N,)), 3, lambda a, b, bias: [*(a * b), -bias]),
    "alternating": (dot(600), 600, lambda a, b: np.concatenate([a[::2] * b[::2], -a[1::2] * b[1::2]])),
    "difference": ({"a": (2, N)}, 2, lambda a: [a[0], -a[1]]),
    "stencil": ({"a": (3, N)}, 3, lambda a: [a[0], -2 * a[1], a[2]]),
    "halved": (dot(4), 4, lambda a, b: 0.5 * a * b),
    "tripled": (PAIR, 2, lambda a, b: 3 * a * b),
    "a tenth": (dot(3), 3, lambda a, b: 0.1 * a * b),
    "long and tiny": (dot(600), 600, lambda a, b: 1e-3 * a * b),
    "alpha and beta": (dot(7, c=(N,)), 7, lambda a, b, c: [*(-1.7 * a * b), 0.3 * c]),
}


def operator(name, dtype, relu=False):
    shapes, terms, listed = SUMS[name]
    factors = tuple(each for each in shapes if each in "ab")

    class Signed(opmatrix.Params):
        dtypes: ClassVar = (dtype,)

        def inputs(self):
            return {each: opmatrix.Tensor(shape, dtype) for each, shape in shapes.items()}

        def output(self):
            return opmatrix.Tensor(shape, "int32" if dtype == "int8" else dtype)

        def arithmetic(self):
            return opmatrix.SumOfProducts(terms=terms, factors=factors)

        def reference(self, *inputs):
            total = np.sum(listed(*inputs), 0)
            return np.maximum(total, 0) if relu else total

    shape = np.shape(listed(*map(np.ones, shapes.values())))[1:]
    return Signed(dtype=dtype)


def kernel(name, change=np.asarray, relu=False, fused=False):
    """Adds the changed terms one by one. A fused kernel doesn't round any product but the first."""

    def run(params, *inputs):
        narrow, wide = (
            np.array(SUMS[name][2](*(each.astype(kind) for each in inputs))) for kind in ("f4", "f8")
        )
        if fused:
            total = narrow[0]
            for term in wide[1:]:
                total = (total + term).astype("f4")
        else:
            total = np.cumsum(change(narrow), 0, "f4")[-1]
        return (np.maximum(total, 0) if relu else total).astype(numpy_dtype(params.dtype))

    return run


@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize(
    ("dtype", "relu"), [("float32", False), ("float32", True), ("float16", False), ("bfloat16", False)]
)
def test_a_right_kernel_passes(name, dtype, relu):
    params = operator(name, dtype, relu)
    ways = {}, {"change": np.flipud}, {"fused": True}
    for seed, way in enumerate(ways[: 2 if SUMS[name][1] > 100 else 3]):
        assert list(findings(kernel(name, relu=relu, **way), params, seed=seed)) == []


WRONG = {
    "a lost term": (Check.RANDOM, lambda terms: terms[:-1]),
    "a wrong sign": (Check.EXACT, lambda terms: np.concatenate([terms[:1], -terms[1:]])),
    "products of 16 bits": (Check.RANDOM, lambda terms: (terms.view("u4") & 0xFFFFE000).view("f4")),
    "a lost NaN": (Check.SPECIAL, lambda terms: np.where(np.isnan(terms), 0, terms)),
    "flushing": (Check.SPECIAL, lambda terms: np.where(abs(terms) < 2.0**-126, 0, terms)),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_wrong_kernel_fails(name):
    params = operator(name, "float32")
    passed = [
        fault
        for fault, (check, change) in WRONG.items()
        if not any(findings(kernel(name, change), params, check))
    ]
    # A long sum's bound is wider than a short product's error, as it is for a plain sum. And a right
    # kernel may scale a subnormal factor to zero before it multiplies.
    unseen = {"alternating": ["products of 16 bits"], "long and tiny": ["products of 16 bits", "flushing"]}
    assert set(passed) <= set(unseen.get(name, []))


def test_signs_alone_keep_the_exact_check_exact():
    def weights(name):
        params = operator(name, "float32")
        with np.errstate(all="ignore"):
            return weights_of(params, params.arithmetic())

    assert not any(weights(name).plain for name in SUMS)
    scaled = ["stencil", "halved", "tripled", "a tenth", "long and tiny", "alpha and beta"]
    assert [name for name in SUMS if not weights(name).whole] == scaled


@pytest.mark.parametrize("name", ["determinant", "cross", "tripled"])
def test_integers(name):
    def summing(first):
        return lambda _, *inputs: np.sum(
            SUMS[name][2](*(each.astype("i4") for each in inputs))[first:], 0, "i4"
        )

    assert [any(findings(summing(first), operator(name, "int8"))) for first in (0, 1)] == [False, True]


def test_a_users_determinant(workspace):
    workspace.write("matrices/m.yaml", "targets: [right, added]\nsuites: {op: det, axes: {n: 33}}")
    workspace.kernels(
        """
        @opmatrix.operator("det")
        class Det(opmatrix.Params):
            n: int
            inputs = lambda self: dict.fromkeys("ab", opmatrix.Tensor((2, self.n), self.dtype))
            output = lambda self: opmatrix.Tensor((self.n,), self.dtype)
            reference = lambda self, a, b: a[0] * b[0] - a[1] * b[1]
            arithmetic = lambda self: opmatrix.SumOfProducts(terms=2, factors=("a", "b"))

        opmatrix.kernel("det", "right")(lambda _, a, b: a[0] * b[0] - a[1] * b[1])
        opmatrix.kernel("det", "added")(lambda _, a, b: a[0] * b[0] + a[1] * b[1])
        """
    )
    assert table(workspace.run("--matrix=m")) == {"right": {"passed": 1}, "added": {"failed": 1}}
