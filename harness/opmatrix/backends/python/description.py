"""Describes the targets that a project's Python kernels define."""

from collections.abc import Sequence
from dataclasses import replace

import opmatrix
from opmatrix import Host, Resolved, Session
from opmatrix.toolkit import kernel_names


@opmatrix.backend("python")
class Python(opmatrix.Backend):
    """A Python kernel runs as the host's own code. Its `-mtriple` says which host that must be."""

    kinds = ()
    title = "Python"
    thread_variables = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS")

    def inspect(self, host: Host) -> Host:
        return replace(host, libraries=host.libraries | {"numpy": self.find_library("numpy")})

    def trial_targets(self) -> Sequence[Sequence[str]]:
        return [sorted(kernel_names(self.name))]

    def open(self, resolved: Resolved, threads: int) -> Session:
        from opmatrix.backends.python.session import PythonSession

        return PythonSession()
