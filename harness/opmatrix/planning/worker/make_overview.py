"""Lists a project's matrices, operators and targets. A mistake in one of them doesn't hide the others."""

import inspect
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from opmatrix.api.registry import PYTHON, REGISTRY, Operator, Registration
from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix import files
from opmatrix.matrix.load import Matrix, declare, load_matrix
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends
from opmatrix.planning.fast import select_fast
from opmatrix.planning.overview import (
    Availability,
    ListedMatrix,
    ListedOperator,
    ListedTarget,
    Overview,
    Provider,
    Section,
)
from opmatrix.planning.request import Request
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.parameters import list_parameters
from opmatrix.planning.worker.placer import Placer

_BUILT_IN = Location("opmatrix")


class Lister:
    def __init__(self, project: Project, request: Request, backends: Backends) -> None:
        self._project, self._backends = project, backends
        self._mistakes: list[InputError] = []
        self._catalog = Catalog(project, backends, self._mistakes)
        self._placer = Placer.on_host(self._catalog, request, backends.host(request.profile))
        self._paths = files.every_matrix(project)
        self._loaded: dict[Path, Matrix] = {}
        self._errors: dict[Path, InputError] = {}
        for path in self._paths:
            try:
                files.find_named(path.stem, project)  # which refuses two files of one name
                self._loaded[path] = load_matrix(path, project, REGISTRY.operators)
            except InputError as error:
                self._errors[path] = error
        self._kernel_targets = dict(self._find_kernel_targets())

    def overview(self, sections: Container[Section], names: Sequence[str]) -> Overview:
        """Lists these sections. With `names`, other matrices aren't expanded, and so have no size."""
        matrices = (self._matrix(path, not names or path.stem in names) for path in self._paths)
        operators = (self._operator(each) for _, each in sorted(REGISTRY.operators.items()))
        return Overview(
            tuple(matrices) if Section.MATRICES in sections else (),
            tuple(operators) if Section.OPERATORS in sections else (),
            tuple(self._targets(names)) if Section.TARGETS in sections else (),
            (*map(str, self._mistakes), *self._backends.broken.values()),
        )

    def _matrix(self, path: Path, with_size: bool) -> ListedMatrix:
        project = self._project
        listed = ListedMatrix(path.stem, _provider_of_file(path), project.show(path), files.is_in_all(path))
        if not (matrix := self._loaded.get(path)):
            return replace(listed, error=str(self._errors[path]))
        listed = replace(
            listed,
            operators=tuple(dict.fromkeys(suite.operator.name for suite in matrix.suites)),
            targets=tuple(dict.fromkeys(each.spelling for each in matrix.used_targets())),
        )
        try:
            return self._with_size(listed, matrix) if with_size else listed
        except InputError as error:
            return replace(listed, error=str(error))

    def _with_size(self, listed: ListedMatrix, matrix: Matrix) -> ListedMatrix:
        meanings = {each: self._meaning(each) for each in matrix.used_targets()}
        for _, error in meanings.values():
            if error and listed.provider is Provider.PROJECT:  # a bundled target's error is the machine's
                listed = replace(listed, error=listed.error or str(error))
        cases = self._catalog.expand(matrix, lenient=False).cases
        refusal = self._catalog.refusals(lambda each: meanings[each][0], swept_in=False)
        return replace(
            listed,
            workloads=len({each.workload.id for each in cases}),
            cases=len(cases),
            fast_cases=len(select_fast(cases, lambda case: not refusal(case))),
        )

    def _operator(self, operator: Operator) -> ListedOperator:
        name = operator.name
        own = (it.origin for key, it in REGISTRY.kernels.items() if key.op == name and it.origin.in_project)
        users = (it for it in self._loaded.values() if any(suite.operator is operator for suite in it.suites))
        return ListedOperator(
            name,
            _provider(operator.origin),
            self._source(operator.origin),
            inspect.cleandoc(operator.params.__doc__ or ""),
            tuple(list_parameters(operator.params)),
            tuple(operator.params.dtypes),
            tuple(spelling for spelling, operators in self._served.items() if name in operators),
            tuple(dict.fromkeys(map(self._source, own))),
            tuple(each.name for each in users),
        )

    @cached_property
    def _served(self) -> dict[str, tuple[str, ...]]:
        """The operators of each target that selects kernels of its own."""
        return {
            each.spelling: self._operators_of(self._meaning(each)[0]) or ()
            for each in self._kernel_targets
            if not each.target.options or each.target.text("kernel")
        }

    def _find_kernel_targets(self) -> Iterator[tuple[Declared, Provider]]:
        """Yields each backend's usual targets, and a target for each kernel that has a name."""
        for backend in self._backends:
            if backend.name == PYTHON or backend.name in self._backends.broken:
                continue
            with suppress(InputError):  # the doctor reports a backend that can't name its targets
                for spelling in [it for group in backend.trial_targets() for it in group] or backend.kinds:
                    yield declare(spelling, _BUILT_IN), _provider(REGISTRY.backends[backend.name].origin)
        named: dict[str, Registration] = {}
        for key, kernel in sorted(REGISTRY.kernels.items(), key=lambda each: each[1].origin.rank):
            if key.name and (entry := REGISTRY.backends.get(key.backend)):
                kind = key.kind or next(iter(entry.backend.kinds), "")
                named[f"{kind} -kernel={key.name}" if kind else key.name] = kernel.origin
        for spelling, origin in sorted(named.items()):
            with suppress(InputError):
                yield declare(spelling, _BUILT_IN), _provider(origin)

    def _targets(self, names: Sequence[str]) -> list[ListedTarget]:
        """Lists the kernels' targets, those that matrices declare, and any spelled out among `names`."""
        found = {each.target: (each, provider) for each, provider in self._kernel_targets.items()}
        users: dict[Target, dict[str, None]] = {}
        for path, matrix in sorted(self._loaded.items(), key=lambda each: not files.is_bundled(each[0])):
            for each in matrix.used_targets():
                found.setdefault(each.target, (each, _provider_of_file(path)))
                users.setdefault(each.target, {})[matrix.name] = None
        listed = [self._target(*each, tuple(users.get(target, ()))) for target, each in found.items()]
        for name in (each for each in names if " " in each or "/" in each):
            if name not in {each.name for each in listed}:
                declared = declare(name, Location(name))
                self._placer.resolver.declared(declared)  # a mistake on the command line is bad input
                alike = found.get(declared.target) or found.get(Target(declared.target.kind))
                provider = alike[1] if alike else Provider.BUNDLED
                listed.append(self._target(declared, provider, tuple(users.get(declared.target, ()))))
        kinds = list(dict.fromkeys(each.name.split()[0] for each in listed))
        return sorted(listed, key=lambda each: (kinds.index(each.name.split()[0]), each.name))

    def _target(self, declared: Declared, provider: Provider, matrices: tuple[str, ...]) -> ListedTarget:
        resolved, error = self._meaning(declared)
        entry = REGISTRY.backends.get(resolved.backend)
        options = (
            tuple(f"-{it}".replace("_", "-") for it in entry.backend.options.model_fields) if entry else ()
        )
        if error and declared.where is _BUILT_IN and not self._backends[resolved.backend].trial_targets():
            status, reason = Availability.NEEDS_OPTIONS, error.message
        elif error or resolved.mistake:
            status, reason = Availability.BROKEN, error.message if error else resolved.mistake
        elif cause := self._placer.fit(resolved, frozenset()).unavailable:
            status, reason = Availability.UNAVAILABLE, cause
        else:
            reason = resolved.compile_only
            status = Availability.COMPILE_ONLY if reason else Availability.AVAILABLE
        meaning, operators = None if error else str(resolved.target), self._operators_of(resolved)
        return ListedTarget(
            declared.spelling, provider, status, reason, meaning, options, operators, matrices
        )

    def _operators_of(self, resolved: Resolved) -> tuple[str, ...] | None:
        if self._backends[resolved.backend].has_own_kernels and not resolved.kernel:
            return None
        return tuple(op for op in sorted(REGISTRY.operators) if self._catalog.implementation(op, resolved))

    def _meaning(self, declared: Declared) -> tuple[Resolved, InputError | None]:
        """Resolves a target. If that fails, as with a broken TVM, returns enough to find its kernels."""
        try:
            return self._placer.resolver.declared(declared), None
        except InputError as error:
            target, backend = declared.target, PYTHON
            with suppress(InputError):
                backend = self._backends.of(target).name
            kernel = target.kind if backend == PYTHON else target.text("kernel")
            return Resolved(target, "", backend=backend, kernel=kernel), error

    def _source(self, origin: Registration) -> str:
        return str(replace(origin.where, source=self._project.show(Path(origin.where.source))))


def _provider(origin: Registration) -> Provider:
    if origin.bundled:
        return Provider.BUNDLED
    return Provider.PROJECT if origin.in_project else Provider.INSTALLED


def _provider_of_file(path: Path) -> Provider:
    return Provider.BUNDLED if files.is_bundled(path) else Provider.PROJECT
