"""Finds each case's kernel and asks whether it takes the case. An error there names the project's file."""

from collections.abc import Callable, Hashable
from pathlib import Path

from opmatrix.api.arithmetic import Derived
from opmatrix.api.discovery import blaming
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.api.registry import PYTHON, REGISTRY, Kernel, KernelKey
from opmatrix.api.targets import backend_of_kind
from opmatrix.base.conditions import EMPTY
from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.matrix.expand import expand
from opmatrix.matrix.load import Matrix
from opmatrix.matrix.model import Case, Declared, Excuse, Expansion
from opmatrix.matrix.rules import Rule
from opmatrix.planning.backends import Backends
from opmatrix.planning.plan import Implementation
from opmatrix.planning.worker.declared import DeclaredInCode, read_rules


class Catalog:
    """The operators, kernels and backends that the planning worker has imported for a project."""

    def __init__(
        self, project: Project, backends: Backends, mistakes: list[InputError] | None = None
    ) -> None:
        """A kernel that is wrongly registered raises an error, or adds it to `mistakes` if that is given."""
        self.project, self.backends = project, backends
        self.declared = DeclaredInCode(project, backends)
        self._params: dict[str, Params] = {}
        self._refusals: dict[Hashable, str] = {}
        # If a project reuses a bundled kernel's name for one operator, it hides all kernels of that name.
        taken = {
            (key.backend, key.name)
            for key, kernel in REGISTRY.kernels.items()
            if key.name
            and not kernel.origin.bundled
            and (key.op, key.backend, key.name) in REGISTRY.bundled_kernels
        }
        self._implementations: dict[KernelKey, Implementation] = {}
        for key, kernel in REGISTRY.kernels.items():
            if kernel.origin.bundled and (
                REGISTRY.operators[key.op].unlike_bundled or (key.backend, key.name) in taken
            ):
                continue
            try:
                self._implementations[key] = self._describe(kernel)
            except InputError as error:
                if mistakes is None:
                    raise
                mistakes.append(error)

    def named_kernels(self) -> dict[str, str]:
        """Return the spelling of the target that selects each named kernel, with that kernel's name."""
        python = {name: name for name in sorted(REGISTRY.names(PYTHON))}
        return python | {
            f"{backend.kinds[0]} -kernel={name}": name
            for backend in self.backends
            if backend.kinds
            for name in sorted(REGISTRY.names(backend.name))
        }

    def expand(self, matrix: Matrix, lenient: bool) -> Expansion:
        with blaming(self.project, matrix.where):
            expansion, params = expand(matrix, {*self.named_kernels().values()}, lenient)
        self._params |= params
        return expansion

    def implementation(self, op: str, resolved: Resolved) -> Implementation | None:
        """Finds an operator's kernel. The project's comes first, and then one for the target's own kind."""
        keys = [KernelKey(op, resolved.backend, resolved.kernel, each) for each in (resolved.target.kind, "")]
        found = [key for key in keys if key in self._implementations]
        if found:
            return self._implementations[max(found, key=lambda key: REGISTRY.kernels[key].origin.rank)]
        if resolved.kernel or not self.backends[resolved.backend].has_own_kernels:
            return None
        source = next(iter(resolved.files), REGISTRY.backends[resolved.backend].origin.where.source)
        where = Location(self.project.show(Path(source)))
        return Implementation(keys[-1], "", REGISTRY.operators[op].origin.module, where)

    def numerics_in_code(self, rules: tuple[Rule, ...], case: Case) -> tuple[Excuse, ...]:
        return self.declared.excuses(rules, case, self._params[case.workload.id])

    def refusals(self, meaning: Callable[[Declared], Resolved], swept_in: bool) -> Callable[[Case], str]:
        """Returns a function that says why a case's kernel declines it, or gives an empty string."""
        asked: dict[Hashable, Implementation | str] = {}

        def refusal(case: Case) -> str:
            op, declared = case.workload.op, case.declared
            if (kernel := asked.get((op, id(declared)))) is None:
                kernel = asked[op, id(declared)] = self._kernel_to_ask(op, declared, meaning(declared))
            if case.workload.empty and (cause := self._why_no_empty(case, meaning(declared), swept_in)):
                return cause
            if isinstance(kernel, str):
                return kernel
            if (key := (kernel.key, swept_in, case.workload.id)) not in self._refusals:
                self._refusals[key] = self._refusal(kernel, case, swept_in)
            return self._refusals[key]

        return refusal

    def _why_no_empty(self, case: Case, resolved: Resolved, swept_in: bool) -> str:
        """Says why a kernel doesn't get empty tensors. A project's gets them if their matrix is named."""
        if (found := self.implementation(case.workload.op, resolved)) is None:
            return ""
        if (kernel := REGISTRY.kernels.get(found.key)) and EMPTY in kernel.accepts:
            return ""
        if found.bundled:
            return "its library doesn't promise to take empty tensors"
        return f"the kernel doesn't accept empty tensors; add --matrix={case.matrix} to try" * swept_in

    def _kernel_to_ask(self, op: str, declared: Declared, resolved: Resolved) -> Implementation | str:
        """Returns the kernel if it must be asked about each workload, or else its refusal of them all."""
        kernel = self.implementation(op, resolved)
        if kernel is None or kernel.key not in REGISTRY.kernels:
            return ""
        further_kinds = self.backends[resolved.backend].kinds[1:]
        if kernel.for_any_kind and resolved.target.kind in further_kinds and declared.bundled:
            return f"{kernel.where} replaces the bundled kernel; kinds= says which targets it is for"
        return "" if kernel.bundled and REGISTRY.kernels[kernel.key].supports is None else kernel

    def _refusal(self, kernel: Implementation, case: Case, swept_in: bool) -> str:
        params = self._params[case.workload.id]
        if not self._supports(kernel, params):
            return "the kernel's supports= declines the workload"
        # `--matrix=all` gives no quantised dtype to a kernel that was written for floats, and no uint8, with
        # its zero points, to one that was written for int8. The user must name the matrix for that.
        unasked = _quantised(params) if swept_in and not kernel.bundled else {}
        others = {"float32": "float"} | ({"int8": "int8"} if params.dtype == "uint8" else {})
        for other, word in others.items() if unasked else ():
            if self._supports(kernel, params.model_copy(update=dict.fromkeys(unasked, other))):
                dtype = next(iter(unasked.values()))
                return f"'all' gives a project's {word} kernels no {dtype}; add --matrix={case.matrix}"
        return ""

    def _supports(self, implementation: Implementation, params: Params) -> bool:
        supports = REGISTRY.kernels[implementation.key].supports
        with blaming(self.project, implementation.where):
            if (answer := supports(params) if supports else True) is None:
                raise InputError("supports= returned None; it must return True or False for every workload")
            return bool(answer)

    def _describe(self, kernel: Kernel) -> Implementation:
        key, registered = kernel.key, kernel.origin.where
        where = Location(self.project.show(Path(registered.source)), registered.line)
        if key.op not in REGISTRY.operators:
            raise InputError(unknown("operator", key.op, REGISTRY.operators), where)
        with located(where):
            self._check_backend(key)
        if not kernel.origin.bundled:  # so that a mistake in its numerics shows in every run
            read_rules(kernel.numerics, where, "the kernel", bundled=False)
        modules = kernel.origin.module, REGISTRY.operators[key.op].origin.module
        return Implementation(key, *modules, where, kernel.requires, kernel.inexact, kernel.origin.bundled)

    def _check_backend(self, key: KernelKey) -> None:
        if key.backend in self.backends.broken:
            return  # its targets are refused, with the cause
        if key.backend == PYTHON and key.name:
            if (owner := backend_of_kind(key.name.lower())) and owner.reserves_kinds:
                remedy = f"use @opmatrix.{owner.name}_kernel, or another name"
                raise InputError(f"{key.name} is one of {owner.title}'s targets; {remedy}")
            return
        kinds = {each.name: each.kinds for each in self.backends if each.kinds}
        if key.backend not in kinds:
            raise InputError(unknown("library", key.backend, kinds))
        if key.kind and key.kind not in kinds[key.backend]:
            raise InputError(unknown("kind of target", key.kind, kinds[key.backend], "kinds="))


def _quantised(params: Params) -> dict[str, str]:
    """Returns the parameters that name an integer or 8-bit dtype. A derived operator has none."""
    if isinstance(params.arithmetic(), Derived):
        return {}
    named = {name: DTYPES[value] for name, value in params if isinstance(value, str) and value in DTYPES}
    return {name: each.name for name, each in named.items() if each.integer or each.bits <= 8}
