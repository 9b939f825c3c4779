"""attention's parameters, tensors, reference and traits."""

import functools
import math
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

import opmatrix

from ..labels import label_of
from ..lazy import np
from ..spellings import COUNT_SCHEMA, DERIVED, Count, Extent, count_like
from ..tensors import Reals
from .samples import Sample, samples_of

_FLOAT32_MAX = (2 - 2**-23) * 2.0**127
_SHORT, _MEDIUM = 15, 127
"""These are one less than the smallest and the largest usual block of queries or keys."""


def _usual_scale(head_dim: int) -> float:
    return 1 / math.sqrt(head_dim)


def _scale(value: Any, info: ValidationInfo) -> Any:
    return _usual_scale(info.data.get("head_dim", 1)) if value is None else value


def _causal(value: Any, info: ValidationInfo) -> Any:
    return bool(info.data.get("window")) if value is None else value


@opmatrix.operator("attention")
class Attention(opmatrix.Params):
    """softmax(`scale` * q @ k.T) @ v over the keys that each query sees.

    The queries are the last of the keys' positions. Under `causal` a query sees the keys up to its own, and
    under `window` only so many of those. The mask is true where a key takes part.
    """

    batch: Count = 1
    heads: Count
    kv_heads: Annotated[int, count_like("heads"), COUNT_SCHEMA] = DERIVED
    queries: Count
    keys: Count
    head_dim: Count
    value_dim: Annotated[int, count_like("head_dim"), COUNT_SCHEMA] = DERIVED
    scale: Annotated[float, Field(ge=1e-6, le=1e6), BeforeValidator(_scale)] = DERIVED
    window: Extent = 0
    causal: Annotated[bool, BeforeValidator(_causal)] = DERIVED
    mask: bool = False

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.heads % self.kv_heads:
            raise ValueError(f"heads {self.heads} isn't a multiple of kv_heads {self.kv_heads}")
        if self.window and not self.causal:
            raise ValueError("a window ends at the query's own position, so causal can't be false")
        if self.causal and self.keys < self.queries:
            raise ValueError(f"under causal, {self.queries} queries need as many keys, not {self.keys}")
        return self

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        batch, dtype = self.batch, self.dtype
        tensors = {
            "q": opmatrix.Tensor((batch, self.heads, self.queries, self.head_dim), dtype, axes="BHQD"),
            "k": opmatrix.Tensor((batch, self.kv_heads, self.keys, self.head_dim), dtype, axes="BHKD"),
            "v": opmatrix.Tensor((batch, self.kv_heads, self.keys, self.value_dim), dtype, axes="BHKD"),
        }
        if self.mask:
            tensors["mask"] = opmatrix.Tensor(self._scores_shape(), "bool", axes="BHQK")
        return tensors

    def output(self) -> opmatrix.Tensor:
        shape = self.batch, self.heads, self.queries, self.value_dim
        return opmatrix.Tensor(shape, self.dtype, axes="BHQD")

    def band(self) -> Any:
        """Return a boolean array of queries by keys, true where `causal` and `window` let one see a key."""
        return _band(self.queries, self.keys, self.causal, self.window).copy()

    def reference(self, q: Reals, k: Reals, v: Reals, mask: Any = None) -> Any:
        scores = self._grouped_product(q, k.swapaxes(-1, -2)) * self.scale
        seen, undecided = self.band() if mask is None else mask & self.band(), False
        if not seen.all():
            undecided = self._spoilt_by_hidden_keys(~seen, scores, v)
            scores = np.where(seen, scores, -math.inf)
        top = scores.max(-1, keepdims=True)
        weights = opmatrix.roundable(np.exp(scores - top), self.dtype)
        output = self._grouped_product(weights, v) / weights.sum(-1, keepdims=True)
        # A row with no key, or with no score above minus infinity, has no softmax.
        return opmatrix.unjudged(output, (top == -math.inf) | undecided)

    def sample_inputs(self, random: Any) -> Iterator[Sample]:
        return samples_of(self, random)

    def scratch(self) -> int:
        return math.prod(self._scores_shape())

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        kv_heads, head_dim, keys = draw.choice(1, 1, 2, 3), draw.extent(257), draw.extent()
        causal = draw.chance(0.6)
        queries = draw.choice(1, keys, keys, draw.extent(keys), draw.extent(keys if causal else None))
        return {
            "batch": draw.choice(1, 1, 1, 2, draw.extent(33)),
            "heads": kv_heads * draw.choice(1, 1, 1, 2, 3, 4, draw.extent(33)),
            "kv_heads": kv_heads,
            "queries": queries,
            "keys": keys,
            "head_dim": head_dim,
            "value_dim": draw.choice(head_dim, head_dim, head_dim, draw.extent(257)),
            "scale": draw.choice(*[_usual_scale(head_dim)] * 6, 1.0, 0.3, 1 / head_dim),
            "window": draw.extent(keys + 1) if causal and draw.chance(0.4) else 0,
            "causal": causal,
            "mask": draw.chance(0.3),
        }

    def traits(self) -> dict[str, Hashable]:
        """Return the traits. Fast mode covers only pairs, so properties that a fault needs share one."""
        group = self.heads // self.kv_heads
        # Where the queries are fewer than the keys, the band doesn't start in the corner.
        band = (0 < self.window < self.keys, self.keys > self.queries) if self.causal else "all"
        few = self.queries < _SHORT
        return {
            "keys": _length(self.keys),
            "last key block": _last_block(self.keys),
            "queries": _length(min(self.queries, _MEDIUM)),
            "last query block": _last_block(self.queries) == "whole" if not few else None,
            "band": band,
            "window": _window(self.window, self.keys),
            "mask": self.mask or None,
            # The query heads of a group share a key head, and a batch multiplies both counts into strides.
            "heads": (self.batch > 1, self.kv_heads > 1, group > 1),
            "head_dim": _width(self.head_dim),
            "value_dim": self.value_dim > self.head_dim if self.value_dim != self.head_dim else None,
            "scale": self.scale != _usual_scale(self.head_dim) or None,
            # Kernels skip whole tiles outside the band, and a row may see nothing of its first tile.
            "many tiles": min(self.queries, self.keys) > 128 or None,
            # For a few queries, kernels split the keys among threads, and then merge the results.
            "split keys": (few and self.keys > 1024) or None,
            "many queries": self.queries > 1024 or None,
            "more queries than keys": self.queries > self.keys or None,
        }

    def label(self) -> str:
        return label_of(
            self.batch > 1 and f"b{self.batch}",
            f"h{self.heads}",
            self.kv_heads != self.heads and f"kv{self.kv_heads}",
            f"q{self.queries}-k{self.keys}-d{self.head_dim}",
            self.value_dim != self.head_dim and f"v{self.value_dim}",
            self.scale != _usual_scale(self.head_dim) and f"scale{self.scale!r}",
            self.causal and "causal",
            self.window and f"w{self.window}",
            self.mask and "mask",
        )

    def _scores_shape(self) -> tuple[int, ...]:
        return self.batch, self.heads, self.queries, self.keys

    def _spoilt_by_hidden_keys(self, hidden: Any, scores: Reals, v: Reals) -> Any:
        """Mark the outputs that are NaN unless a kernel skips the hidden keys.

        It may instead add minus infinity to such a key's score, and multiply the key's value by 0.
        """
        spoilt = (hidden & ~(scores <= _FLOAT32_MAX)).any(-1, keepdims=True)
        if (finite := np.isfinite(v)).all():
            return spoilt
        counted = np.broadcast_to(np.where(hidden, 1.0, 0.0), self._scores_shape())
        return spoilt | (self._grouped_product(counted, np.where(finite, 0.0, 1.0)) > 0.5)

    def _grouped_product(self, rows: Any, shared: Any) -> Any:
        """Multiply each query head's rows by the matrix of its key head."""
        if self.heads == self.kv_heads:
            return rows @ shared
        grouped = rows.reshape(self.batch, self.kv_heads, -1, rows.shape[-1])
        return (grouped @ shared).reshape(self.batch, self.heads, self.queries, -1)


@functools.lru_cache(maxsize=1)
def _band(queries: int, keys: int, causal: bool, window: int) -> Any:
    """Make a band. It can be cached, because `np.tri` gives a plain array even while a bound is derived."""
    band = np.tri(queries, keys, keys - queries if causal else keys, bool)
    return band & ~np.tri(queries, keys, keys - queries - window, bool) if window else band


def _length(extent: int) -> str:
    least = {"thousands": 4095, "long": 511, "medium": _MEDIUM, "short": _SHORT, "few": 2, "1": 1}
    return next(word for word, start in least.items() if extent >= start)


def _last_block(extent: int) -> str | None:
    if extent < _SHORT:
        return None
    return {15: "one short", 0: "whole", 1: "one over"}.get(extent % 16, "partial")


def _window(window: int, keys: int) -> str | None:
    if not window:
        return None
    if window >= keys:
        return "all keys"
    return "1" if window == 1 else "within a block" if window <= 64 else "several blocks"


def _width(head_dim: int) -> str | None:
    """Classify a head's width. Kernels pad it to a vector or a power of two, and some split a wide one."""
    if head_dim % 8:
        return "odd"
    if head_dim > 128:
        return "wide"
    return "padded" if head_dim & (head_dim - 1) else None
