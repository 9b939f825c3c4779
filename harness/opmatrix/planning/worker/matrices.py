"""Loads the matrices that `--matrix` and node ids ask for, and chooses their cases."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError, Location, located, suggestion
from opmatrix.base.project import Project
from opmatrix.matrix import files
from opmatrix.matrix.load import Matrix, declare, load_matrix
from opmatrix.matrix.model import Case, Expansion
from opmatrix.planning.fast import select_fast
from opmatrix.planning.plan import Mode
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import TargetResolver
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.exploring import exploring


@dataclass(frozen=True)
class ChosenMatrix:
    """A matrix, and those of its cases that a request selects. They are the same on every host."""

    matrix: Matrix
    file: Path
    path: str
    """The path as the user gave it, if the matrix can't be found by its name."""
    by_id: bool
    """Whether node ids name its cases."""
    swept_in: bool
    """Whether it is a bundled matrix that only `all` asks for."""
    expansion: Expansion
    cases: Sequence[Case]
    fast: Set[str]
    """The names of the cases that fast mode has."""

    def in_mode(self, mode: Mode) -> "ChosenMatrix":
        if mode is Mode.FULL or self.by_id:
            return self
        return replace(self, cases=[each for each in self.cases if each.name in self.fast])


def choose_matrices(
    request: Request,
    catalog: Catalog,
    resolver: TargetResolver,
    lenient: bool = False,
    of_jobs: Iterable[Path] = (),
) -> list[ChosenMatrix]:
    """`of_jobs` has the matrices of all CI jobs, which share the explored workloads as one run does."""
    load = functools.cache(lambda path: load_matrix(path, catalog.project, REGISTRY.operators))
    found = list(_find_files(catalog.project, request))
    peers = [*of_jobs] or [path for path, *_ in found]

    def choose(path: Path, given: str, names: Sequence[str], swept_in: bool) -> ChosenMatrix:
        matrix = load(path)
        matrix = matrix.on(request.given) if request.given else _with_kernels_in(names, matrix, catalog)
        matrix = exploring(matrix, names, map(load, peers), request) if request.explore else matrix
        # A misspelt target is reported before the filters that it leaves without a match.
        resolved = {each: resolver.declared(each) for each in matrix.used_targets()}
        expansion = catalog.expand(matrix, lenient)
        refusal = catalog.refusals(resolved.__getitem__, swept_in)
        fast = {case.name for case in select_fast(expansion.cases, lambda case: not refusal(case))}
        cases = _named(names, matrix, expansion.cases) if names else expansion.cases
        return ChosenMatrix(matrix, path.resolve(), given, bool(names), swept_in, expansion, cases, fast)

    return [choose(*each).in_mode(request.mode) for each in found]


def _find_files(project: Project, request: Request) -> Iterator[tuple[Path, str, Sequence[str], bool]]:
    """Yields each matrix's file, its path as given, the cases that ids name, and whether it is swept in."""
    paths: dict[str, Path] = {}
    given: dict[str, str] = {}
    by_name: set[str] = set()

    def add(wanted: str) -> str:
        for path in files.find_matrices(wanted, project, request.cwd):
            if wanted != "all" or not files.is_bundled(path):
                by_name.add(path.stem)
            if paths.setdefault(path.stem, path).resolve() != path.resolve():
                both = f"{project.show(paths[path.stem])} and {project.show(path)}"
                raise InputError(f"{both} would give the same case ids; rename one")
            if re.search(r"::|\[", path.stem):
                message = "pytest can't have '::' or '[' in a matrix's name; rename it"
                raise InputError(message, Location(str(path)))
            by_path = path == request.cwd / files.given_path(wanted)
            if by_path and path.resolve().parent != project.matrices.resolve():
                given[path.stem] = wanted
        return path.stem

    with located(Location("--matrix")):
        for wanted in request.matrices:
            add(wanted)
    names: dict[str, list[str]] = {}
    for node_id in request.ids:
        file, _, name = node_id.partition("::")
        with located(Location(node_id)):
            # An id says `matrices/NAME.yaml` wherever the file lives.
            names.setdefault(Path(file).stem if Path(file).stem in paths else add(file), []).append(name)
    for stem, path in paths.items():
        asked = names.get(stem, []) if all(names.get(stem, [])) else []
        yield path, given.get(stem, ""), asked, stem not in by_name and not asked


def _named(names: Sequence[str], matrix: Matrix, cases: Sequence[Case]) -> list[Case]:
    found = {case.name: case for case in cases if case.name in names}
    for name in (each for each in names if each not in found):
        hint = suggestion(name, [case.name for case in cases[:5000]])
        message = (
            f"no case {name}; {hint} (a case on an undeclared target also needs its --matrix-target, "
            "and an explored one its --matrix-explore and --matrix-seed)"
        )
        raise InputError(message, Location(matrix.where.source))
    return list(found.values())


def _with_kernels_in(names: Sequence[str], matrix: Matrix, catalog: Catalog) -> Matrix:
    """Adds the project's own kernels that these ids end in, so that such an id needs no --matrix-target."""
    declared = {each.target for each in matrix.used_targets()}
    extra = [
        each
        for each in (declare(spelling, matrix.where) for spelling in catalog.named_kernels())
        if each.target not in declared and any(name.endswith(f"-{each.target.label}") for name in names)
    ]
    return replace(matrix, suites=tuple(each.on((*each.targets, *extra)) for each in matrix.suites))
