"""Runs the operators' and kernels' own code for the planner, and blames its faults on its files."""

from collections.abc import Mapping
from pathlib import Path

from opmatrix.api.discovery import blaming
from opmatrix.api.params import Params
from opmatrix.api.registry import Kernel, KernelKey, Operator, Registry
from opmatrix.errors import InputError, Location, unknown
from opmatrix.matrix.expand import expand
from opmatrix.matrix.load import Matrix
from opmatrix.matrix.model import Case, Expansion
from opmatrix.plan.model import Implementation
from opmatrix.project import Project
from opmatrix.targets.parse import LIBRARY_KINDS, TVM_KINDS
from opmatrix.targets.target import Resolved


class Catalog:
    def __init__(self, project: Project, registry: Registry) -> None:
        self._project = project
        self._registry = registry
        self._params: dict[str, Params] = {}
        self._supported: dict[tuple[KernelKey, str], bool] = {}
        self._implementations = {
            key: self._describe(kernel)
            for key, kernel in registry.kernels.items()
            if not (kernel.origin.bundled and registry.operators[key.op].unlike_bundled)
        }

    @property
    def operators(self) -> Mapping[str, Operator]:
        return self._registry.operators

    def names(self, backend: str) -> list[str]:
        return sorted(self._registry.names(backend))

    def expand(self, matrix: Matrix) -> Expansion:
        with blaming(self._project, matrix.where):
            expansion, params = expand(matrix, {*self.names("python"), *self.names("tvm")})
        self._params |= params
        return expansion

    def implementation(self, case: Case, resolved: Resolved) -> Implementation | None:
        return self._implementations.get(KernelKey(case.workload.op, resolved.backend, resolved.kernel))

    def supports(self, case: Case, resolved: Resolved) -> bool:
        implementation = self.implementation(case, resolved)
        if (
            implementation is None
            or (supports := self._registry.kernels[implementation.key].supports) is None
        ):
            return True
        question = implementation.key, case.workload.id
        if question not in self._supported:
            with blaming(self._project, implementation.where):
                self._supported[question] = bool(supports(self._params[case.workload.id]))
        return self._supported[question]

    def _describe(self, kernel: Kernel) -> Implementation:
        key, registered = kernel.key, kernel.origin.where
        where = Location(self._project.show(Path(registered.source)), registered.line)
        if key.op not in self.operators:
            raise InputError(unknown("operator", key.op, self.operators), where)
        if key.backend == "python" and key.name.lower() in TVM_KINDS:
            message = f"{key.name} is one of TVM's targets; use @opmatrix.tvm_kernel, or another name"
            raise InputError(message, where)
        if key.backend == "python" and key.name.lower() in set(LIBRARY_KINDS) - {key.name}:
            raise InputError(f"write this target as {key.name.lower()!r}", where)
        modules = kernel.origin.module, self.operators[key.op].origin.module
        return Implementation(key, *modules, kernel.requires, kernel.inexact, where, kernel.origin.bundled)
