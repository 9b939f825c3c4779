"""The bundled TVM kernels at sizes that no test can afford to run."""

import pytest
import tvm
from opmatrix.ops.reduce.definition import Sum
from opmatrix.ops.reduce.topi import total


@pytest.mark.parametrize("shape", [(2**30,), (2**31 - 1,), (2, 2**30 + 63)])
def test_tvm_does_not_unroll_a_long_sum(shape):
    module = total(Sum(shape=shape, axis=-1), tvm.target.Target("llvm"))
    module = tvm.s_tir.transform.LowerInitBlock()(module)
    with tvm.transform.PassContext(config={"tirx.UnrollLoop": {"explicit_unroll": False}}):  # it only marks
        assert "T.unroll(" not in tvm.tirx.transform.UnrollLoop()(module).script()
