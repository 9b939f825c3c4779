"""attention as the pattern of oneDNN's Graph API, which decides what to fuse."""

from typing import Any

import opmatrix

from ..lazy import np
from ..libraries import Array, Launch
from .definition import Attention


def _in_float32(params: Attention) -> bool:
    """In oneDNN 3.2 a graph has one dtype throughout, so it would round the scale and the scores."""
    return params.dtype == "float32"


@opmatrix.library_kernel("attention", "onednn", supports=_in_float32, accepts="unaligned")
def attention(params: Attention, library: Any) -> Launch:
    """Run attention as a graph, with `causal`, `window` and the mask merged into one additive mask.

    The heads of a group get an axis of their own, along which the keys and values are broadcast. oneDNN 3.13
    fuses the whole graph, and 3.2 splits it into three parts.
    """
    q, k, v, *_, output = (each.split(1, params.kv_heads) for each in library.tensors)
    scores = library.tensor((*q.shape[:-1], params.keys), params.dtype)
    tensors = {"q": q, "k": k, "v": v, "scale": library.tensor((1,), params.dtype), "output": output}
    tensors |= dict.fromkeys(["products", "scores", "bias", "biased", "weights"], scores)
    ops = [
        ("MatMul", ["q", "k"], "products", {"transpose_b": True}),
        ("Multiply", ["products", "scale"], "scores", {}),
        ("Add", ["scores", "bias"], "biased", {}),
        ("SoftMax", ["biased"], "weights", {"axis": 4}),
        ("MatMul", ["weights", "v"], "output", {}),
    ]
    graph = library.graph(tensors, ops, ["q", "k", "v", "scale", "bias", "output"])
    scale, band = np.full(1, params.scale, np.float32), params.band()

    def launch(q: Array, k: Array, v: Array, *rest: Array) -> None:
        seen = rest[0].reshape(scores.shape) & band if params.mask else np.broadcast_to(band, scores.shape)
        bias = np.ascontiguousarray(np.where(seen, 0, -np.inf), np.float32)
        graph(q, k, v, scale, bias, rest[-1])

    return launch
