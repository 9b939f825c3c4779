"""Mistakes in an operator's `arithmetic()` are refused while planning, by name."""

import pytest

OPERATOR = """
@opmatrix.operator("mine")
class Mine(opmatrix.Params):
    n: int
    inputs = lambda self: {"x": opmatrix.Tensor((self.n, 2), self.dtype)}
    output = lambda self: opmatrix.Tensor((self.n,), self.dtype)
    reference = lambda self, x: x.sum(1)
    arithmetic = lambda self: opmatrix.%s
"""


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("Selection(terms=0)", "ops/mine.py:13: ValueError: terms= takes a count"),
        ("SumOfProducts(terms=2, factors=('x',), accumulator='int32')", "accumulator= names a float type"),
        ("SumOfProducts(terms=2, factors=('y',))", "m.yaml:2: this mine can't be checked: its factors must"),
        ("Elementwise(error=1e-6)", "error= takes a function"),
        ("Elementwise()", "inputs must broadcast to its output's shape"),
        ("Normalization(axes=0, error=abs)", "axes= takes a tuple"),
        ("Normalization(axes=(1,), error=abs)", "its first input must have the output's shape"),
        ("Tensor", "arithmetic() must give a SumOfProducts, Elementwise, Selection or Normalization"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake(workspace, kind, message):
    workspace.write("matrices/m.yaml", "targets: good\nsuites: {op: mine, axes: {n: 3}}")
    workspace.kernels(OPERATOR % kind)
    assert message in workspace.refusal("--matrix=m")
