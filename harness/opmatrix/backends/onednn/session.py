"""Loads oneDNN 3, capped at the target's instruction set, and lends its primitives and graphs to a kernel."""

from collections.abc import Mapping

from opmatrix import Built, Session, Source
from opmatrix.backends.onednn.library import Library
from opmatrix.backends.onednn.loading import open_runtime


class OnednnSession(Session):
    def __init__(self, isa: str) -> None:
        self._runtime = open_runtime(isa)

    def libraries(self) -> Mapping[str, str]:
        return {"onednn": self._runtime.version}

    def build(self, source: Source) -> Built:
        self._runtime.empty_caches()
        library = Library(self._runtime)
        launch = source.call(library)
        return Built(lambda inputs, outputs: launch(*inputs, *outputs), "; ".join(library.implementations))
