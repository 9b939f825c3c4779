"""The peer for conv2d: plain pytest, opmatrix's own schedule, one normal input, PyTorch and `allclose`."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
import tvm
from opmatrix.ops.conv2d.definition import Conv2d  # type: ignore[import-not-found]
from opmatrix.ops.conv2d.llvm import conv2d  # type: ignore[import-not-found]

from .method import close, draw


@pytest.mark.parametrize("case", json.loads(Path("cases.json").read_text()))
def test_conv2d(case: dict[str, Any]) -> None:
    params = Conv2d(**case["params"])
    arrays = draw(params)

    data, weight, *bias = (torch.from_numpy(each).float() for each in arrays)
    top, left, bottom, right = params.padding
    data = torch.nn.functional.pad(data, (left, right, top, bottom))
    expected = torch.nn.functional.conv2d(data, weight, *bias or [None], params.stride, 0, params.dilation)
    if params.relu:
        expected = expected.relu()

    kind, *options = case["resolved"].split(" -")
    with tvm.target.Target({"kind": kind, **dict(each.split("=") for each in options)}) as target:
        kernel = tvm.compile(conv2d(params, target), target=target)
    actual = tvm.runtime.empty(params.output().shape, params.dtype)
    kernel(*map(tvm.runtime.tensor, arrays), actual)

    assert close("conv2d", actual.numpy(), expected.numpy(), params.dtype)
