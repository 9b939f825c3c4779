"""Runs the operators' and kernels' own code for the planner, and blames its faults on its files."""

from collections.abc import Callable, Mapping
from pathlib import Path

from opmatrix.api.discovery import blaming
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.api.registry import Kernel, KernelKey, Operator, Registry
from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.base.project import Project
from opmatrix.machine.spelling import TVM_KINDS
from opmatrix.machine.target import Resolved
from opmatrix.matrix.expand import expand
from opmatrix.matrix.load import Matrix
from opmatrix.matrix.model import Case, Declared, Expansion
from opmatrix.planning.plan import Implementation


class Catalog:
    def __init__(self, project: Project, registry: Registry) -> None:
        self._project = project
        self._registry = registry
        self._params: dict[str, Params] = {}
        self._refusals: dict[tuple[KernelKey, bool], dict[str, str]] = {}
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

    def expand(self, matrix: Matrix, lenient: bool) -> Expansion:
        with blaming(self._project, matrix.where):
            expansion, params = expand(matrix, {*self.names("python"), *self.names("tvm")}, lenient)
        self._params |= params
        return expansion

    def implementation(self, op: str, resolved: Resolved) -> Implementation | None:
        """A project's kernel comes before a bundled one, and one for the target's kind before one for any."""
        kind = resolved.target.kind
        if resolved.backend == "library":
            where = Location(self._project.show(Path(resolved.target.text("path"))))
            return Implementation(KernelKey(op, "library"), "", self.operators[op].origin.module, where=where)
        if kind in TVM_KINDS:
            keys = [KernelKey(op, "tvm", resolved.kernel, each) for each in (kind, "")]
        else:
            keys = [KernelKey(op, resolved.backend, resolved.kernel)]
        found = filter(None, map(self._implementations.get, keys))
        return min(found, key=lambda each: each.bundled, default=None)

    def refuser(
        self, op: str, declared: Declared, resolved: Resolved, swept_in: bool
    ) -> Callable[[Case], str]:
        """Says why the kernel doesn't take a case of this operator and target, if it has one that doesn't."""
        implementation = self.implementation(op, resolved)
        if implementation is None or implementation.key not in self._registry.kernels:
            return lambda case: ""
        if implementation.maybe_cpu_only and resolved.target.kind != "llvm" and declared.bundled:
            why = f"{implementation.where} replaces the bundled kernel; kinds= says which targets it is for"
            return lambda case: why
        if implementation.bundled and self._registry.kernels[implementation.key].supports is None:
            return lambda case: ""
        answers = self._refusals.setdefault((implementation.key, swept_in), {})

        def refusal(case: Case) -> str:
            if case.workload.id not in answers:
                answers[case.workload.id] = self._refusal(implementation, case, swept_in)
            return answers[case.workload.id]

        return refusal

    def _refusal(self, implementation: Implementation, case: Case, swept_in: bool) -> str:
        params = self._params[case.workload.id]
        if not self._supports(implementation, params):
            return "the kernel's supports= declines the workload"
        # Integers reach a kernel that was written for floats only when someone asks for them.
        if swept_in and DTYPES[params.dtype].integer and not implementation.bundled:
            as_floats = params.model_copy(update={"dtype": "float32"})
            if self._supports(implementation, as_floats):
                return f"'all' gives a project's float kernels no {params.dtype}; add --matrix={case.matrix}"
        return ""

    def _supports(self, implementation: Implementation, params: Params) -> bool:
        supports = self._registry.kernels[implementation.key].supports
        with blaming(self._project, implementation.where):
            if (answer := supports(params) if supports else True) is None:
                raise InputError("supports= returned None; it must return True or False for every workload")
            return bool(answer)

    def _describe(self, kernel: Kernel) -> Implementation:
        key, registered = kernel.key, kernel.origin.where
        where = Location(self._project.show(Path(registered.source)), registered.line)
        if key.op not in self.operators:
            raise InputError(unknown("operator", key.op, self.operators), where)
        if key.backend == "python" and key.name.lower() in TVM_KINDS:
            message = f"{key.name} is one of TVM's targets; use @opmatrix.tvm_kernel, or another name"
            raise InputError(message, where)
        if key.backend == "python" and key.name.lower() in {"mkl", "onednn"} - {key.name}:
            raise InputError(f"write this target as {key.name.lower()!r}", where)
        modules = kernel.origin.module, self.operators[key.op].origin.module
        return Implementation(key, *modules, where, kernel.requires, kernel.inexact, kernel.origin.bundled)
