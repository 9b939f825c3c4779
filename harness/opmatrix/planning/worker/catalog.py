"""Runs the operators' and kernels' own code for the planner, and blames its faults on its files."""

from collections.abc import Callable, Mapping
from pathlib import Path

from opmatrix.api.discovery import blaming
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.api.registry import PYTHON, Kernel, KernelKey, Operator, Registry
from opmatrix.api.targets import backend_of_kind
from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.matrix.expand import expand
from opmatrix.matrix.load import Matrix
from opmatrix.matrix.model import Case, Declared, Expansion
from opmatrix.planning.backends import Backends
from opmatrix.planning.plan import Implementation


class Catalog:
    def __init__(self, project: Project, registry: Registry, backends: Backends) -> None:
        self._backends = backends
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

    def named_kernels(self) -> dict[str, str]:
        """Return the spelling of the target that selects each named kernel, with that kernel's name."""
        python = {name: name for name in sorted(self._registry.names(PYTHON))}
        return python | {
            f"{backend.kinds[0]} -kernel={name}": name
            for backend in self._backends
            if backend.kinds
            for name in sorted(self._registry.names(backend.name))
        }

    def expand(self, matrix: Matrix, lenient: bool) -> Expansion:
        with blaming(self._project, matrix.where):
            expansion, params = expand(matrix, {*self.named_kernels().values()}, lenient)
        self._params |= params
        return expansion

    def implementation(self, op: str, resolved: Resolved) -> Implementation | None:
        """A project's kernel comes before a bundled one, and one for the target's kind before one for any."""
        keys = [KernelKey(op, resolved.backend, resolved.kernel, each) for each in (resolved.target.kind, "")]
        found = [key for key in keys if key in self._implementations]
        if found:
            return self._implementations[max(found, key=lambda key: self._registry.kernels[key].origin.rank)]
        if resolved.kernel or not self._backends[resolved.backend].has_own_kernels:
            return None
        source = next(iter(resolved.files), self._registry.backends[resolved.backend].origin.where.source)
        where = Location(self._project.show(Path(source)))
        return Implementation(keys[-1], "", self.operators[op].origin.module, where)

    def refuser(
        self, op: str, declared: Declared, resolved: Resolved, swept_in: bool
    ) -> Callable[[Case], str]:
        """Says why the kernel doesn't take a case of this operator and target, if it has one that doesn't."""
        implementation = self.implementation(op, resolved)
        if implementation is None or implementation.key not in self._registry.kernels:
            return lambda case: ""
        further_kinds = self._backends[resolved.backend].kinds[1:]
        if implementation.for_any_kind and resolved.target.kind in further_kinds and declared.bundled:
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
        with located(where):
            self._check_backend(key)
        modules = kernel.origin.module, self.operators[key.op].origin.module
        return Implementation(key, *modules, where, kernel.requires, kernel.inexact, kernel.origin.bundled)

    def _check_backend(self, key: KernelKey) -> None:
        if key.backend in self._backends.broken:
            return  # its targets are refused, with the cause
        if key.backend == PYTHON and key.name:
            if (owner := backend_of_kind(key.name.lower())) and owner.reserves_kinds:
                remedy = f"use @opmatrix.{owner.name}_kernel, or another name"
                raise InputError(f"{key.name} is one of {owner.title}'s targets; {remedy}")
            return
        kinds = {each.name: each.kinds for each in self._backends if each.kinds}
        if key.backend not in kinds:
            raise InputError(unknown("library", key.backend, kinds))
        if key.kind and key.kind not in kinds[key.backend]:
            raise InputError(unknown("kind of target", key.kind, kinds[key.backend], "kinds="))
