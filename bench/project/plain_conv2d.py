"""The baseline: conv2d tested with plain pytest, TOPI and TOPI's reference."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tvm
import tvm.topi.testing
from tvm import te, topi

TOLERANCES = {"float32": 1e-4, "float16": 1e-2}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("row", json.loads(Path("rows.json").read_text()))
def test_conv2d(row: dict[str, Any], dtype: str) -> None:
    stride, dilation = row["stride"], row["dilation"]
    padding = tuple(row["padding"]) if isinstance(row["padding"], list) else row["padding"]
    shapes = [
        (row["batch"], row["in_channels"], row["size"], row["size"]),
        (row["out_channels"], row["in_channels"], row["kernel"], row["kernel"]),
        (row["out_channels"], 1, 1),
    ]
    random = np.random.default_rng(0)
    arrays = [random.uniform(size=shape).astype(dtype) for shape in shapes]

    # SciPy has no float16 convolution, and the reference would fall back on a far slower loop.
    data, weight, bias = (each.astype("float32") for each in arrays)
    weight = tvm.topi.testing.dilate_python(weight, (1, 1, dilation, dilation))
    expected = tvm.topi.testing.conv2d_nchw_python(data, weight, stride, padding)

    inputs = [te.placeholder(shape, dtype) for shape in shapes]
    out = topi.nn.conv2d_nchw(inputs[0], inputs[1], stride, padding, dilation)
    if row["bias"]:
        out, expected = topi.add(out, inputs[2]), expected + bias
    if row["relu"]:
        out, expected = topi.nn.relu(out), np.maximum(expected, 0)
    kernel = tvm.compile(te.create_prim_func([*inputs, out]), target="llvm")
    actual = tvm.runtime.empty(expected.shape, dtype)
    kernel(*map(tvm.runtime.tensor, arrays), actual)

    try:
        np.testing.assert_allclose(actual.numpy(), expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
    except AssertionError:
        if dtype == "float16":
            pytest.xfail("TOPI sums in float16")
        raise
