"""Loads oneDNN 3, capped at the target's instruction set, and lends its primitives and graphs to a kernel."""

from opmatrix.api.buffers import Buffers
from opmatrix.api.session import Built, Source
from opmatrix.backends.onednn.library import Library
from opmatrix.backends.onednn.loading import open_runtime
from opmatrix.machine.target import Resolved


def load(resolved: Resolved) -> dict[str, str]:
    return {"onednn": open_runtime(resolved.target.text("isa")).version}


def build(source: Source, buffers: Buffers) -> Built:
    runtime = open_runtime(source.resolved.target.text("isa"))
    runtime.empty_caches()
    library = Library(runtime)
    launch = source.call(library)
    implementation = "; ".join(library.implementations)
    return Built(lambda: launch(*(region.tensor.view() for region in buffers.regions)), implementation)
