"""Loads oneDNN 3, capped at the target's instruction set, and offers its primitives and graphs to kernels."""

from collections.abc import Mapping

from opmatrix import Built, Session, Source, Unsupported
from opmatrix.backends.onednn.library import Library
from opmatrix.backends.onednn.loading import open_runtime
from opmatrix.backends.onednn.tensor import StridedTensor
from opmatrix.toolkit import DTYPES, Region


class OnednnSession(Session):
    conditions = (*Session.conditions, "threads")

    def __init__(self, isa: str) -> None:
        self._runtime = open_runtime(isa)

    def libraries(self) -> Mapping[str, str]:
        return {"onednn": self._runtime.version}

    def build(self, source: Source) -> Built:
        self._runtime.empty_caches()
        regions, output = source.buffers.regions, source.buffers.output
        if output.size and not all(each.tensor.size for each in regions):
            raise Unsupported("oneDNN doesn't define an output with elements for an input that has none")
        if source.condition == "in_place" and output is not regions[0].tensor:
            raise Unsupported("oneDNN works in place only on its first source")
        library = Library(self._runtime, list(map(_described, regions)))
        launch = source.call(library)
        return Built(lambda inputs, outputs: launch(*inputs, *outputs), "; ".join(library.implementations))


def _described(region: Region) -> StridedTensor:
    """Describe a buffer to oneDNN, which packs 4-bit elements as opmatrix does but counts each of them."""
    if DTYPES[region.stated.dtype].packed:
        return StridedTensor.dense(region.stated.shape, region.stated.dtype)
    return StridedTensor.of(region.tensor)
