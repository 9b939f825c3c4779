"""Extra inputs for attention. The general inputs lack them, since they depend on which keys a query sees."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..lazy import np

if TYPE_CHECKING:
    from .definition import Attention

Sample = tuple[str, dict[str, Any]]
_BLOCK = 128
_RISE = 200
"""The total climb of `rising` scores. It is more than float32's exp can span without rescaling."""
_GAP = {"float16": 9.0, "bfloat16": 40.0, "float32": 40.0}
"""A score this far below the maximum still has a weight that is a normal number in the dtype."""
_GARBAGE = {"float16": 2.0**13, "bfloat16": 2.0**60, "float32": 2.0**60}


def samples_of(params: "Attention", random: Any) -> Iterator[Sample]:
    if params.keys > 1:
        yield "rising", _scoring(params, np.linspace(-_RISE / 2, _RISE / 2, params.keys), random)
        yield "sink", _sink(params, random)
    if params.keys > _BLOCK:
        yield "edge", _edges(params, random)
    if params.mask or not params.band().all():
        yield "hidden", _hidden(params, random)


def _scoring(params: "Attention", scores: Any, random: Any) -> dict[str, Any]:
    """Return a q and a k with which the keys get about these scores from every query."""
    q, k = (params.inputs()[name].shape for name in "qk")
    direction = random.choice([-1.0, 1.0], params.head_dim)
    size = (params.scale * params.head_dim) ** -0.5
    return {
        "q": direction * size * random.uniform(0.8, 1, q),
        "k": np.broadcast_to(scores[:, None] * direction * size, k),
    }


def _sink(params: "Attention", random: Any) -> dict[str, Any]:
    """Give the first key nearly all the weight and a value of 0, so that the output shows the small weights.

    An error in those weights, as from a rounded scale, is otherwise hidden.
    """
    later = np.arange(params.keys) > 0
    v = random.uniform(64, 128, params.inputs()["v"].shape) * later[:, None]
    return _scoring(params, -_GAP[params.dtype] * later, random) | {"v": v}


def _edges(params: "Attention", random: Any) -> dict[str, Any]:
    """Only the keys at the ends of blocks and of the band have values, so each counts even in a long row."""
    tensors, band = params.inputs(), params.band()[[0, -1]]
    starts = np.r_[0 : params.keys : _BLOCK, np.nonzero(band[:, 1:] != band[:, :-1])[1] + 1]
    keys = np.unique(np.r_[starts, starts - 1] % params.keys)
    v = np.zeros(tensors["v"].shape)
    v[..., keys, np.arange(len(keys)) % params.value_dim] = random.uniform(64, 128, (*v.shape[:2], len(keys)))
    return {"q": random.normal(0, 2**-6, tensors["q"].shape), "v": v}


def _hidden(params: "Attention", random: Any) -> dict[str, Any]:
    """Hidden keys hold huge finite numbers, as the unused part of a cache may.

    A mask hides a run of keys at one end from all queries, as padding does. Without a mask, the keys are
    those before the first query's window, or else the last key, which only the last query sees.
    """
    tensors, places = params.inputs(), np.arange(params.keys)
    hidden, given = ~params.band().any(0), {}
    if params.mask:
        heads = np.arange(params.batch * params.kv_heads).reshape(params.batch, -1, 1)
        lengths = random.integers(params.keys // 4, params.keys * 3 // 4, heads.shape, endpoint=True)
        padding = np.where(heads % 2, places[::-1], places) < lengths
        seen = ~padding.repeat(params.heads // params.kv_heads, 1)[:, :, None]
        hidden, given = hidden | padding, {"mask": np.broadcast_to(seen, tensors["mask"].shape)}
    elif not hidden.any():
        hidden = places == params.keys - 1
    sizes = np.where(hidden, _GARBAGE[params.dtype], 1)[..., None]
    return given | {name: random.uniform(-2, 2, tensors[name].shape) * sizes for name in "kv"}
