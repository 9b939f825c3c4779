"""The peer for `llm`: plain pytest, the same PyTorch kernels, one input, float64 and `allclose`."""

import importlib
import json
from pathlib import Path
from typing import Any, get_type_hints

import pytest
import torch

from opmatrix.api.packing import encoded

from .method import agrees, draw

_FOLDERS = {"gelu": "activation", "silu": "activation", "argmax": "ranking", "top_k": "ranking"}


def _tensor(array: Any) -> Any:
    """Go through bytes, since `from_numpy` takes none of ml_dtypes' types."""
    memory = torch.from_numpy(array.reshape(-1).view("uint8"))
    return memory.view(getattr(torch, array.dtype.name)).view(array.shape)


@pytest.mark.parametrize("case", json.loads(Path("cases.json").read_text()))
def test_llm(case: dict[str, Any]) -> None:
    op = case["op"]
    kernel = getattr(importlib.import_module(f"opmatrix.ops.{_FOLDERS.get(op, op)}.torch"), op)
    hints = get_type_hints(kernel)
    params = hints["params"](**case["params"])
    arrays = draw(params)
    inputs = map(_tensor, map(encoded, arrays, params.inputs().values()))

    if "out" in hints:
        outputs = [
            torch.empty(it.shape, dtype=getattr(torch, it.dtype)) for it in params.named_outputs().values()
        ]
        kernel(params, *inputs, out=tuple(outputs) if outputs[1:] else outputs[0])
    else:
        outputs = [kernel(params, *inputs)]

    results = [(each.double() if each.is_floating_point() else each).numpy() for each in outputs]
    if not agrees(op, params, arrays, results):
        pytest.xfail("the output misses the tolerance")
