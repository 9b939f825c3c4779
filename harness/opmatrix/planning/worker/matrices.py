"""Loads the matrices that `--matrix` and node ids ask for, and chooses their cases."""

import functools
import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError, Location, located, suggestion
from opmatrix.base.project import Project
from opmatrix.matrix import files
from opmatrix.matrix.load import Matrix, declare, load_matrix
from opmatrix.matrix.model import Case, ExcludedCase, Expansion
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
    """Whether it is a bundled matrix that the user didn't name, and that runs because of `all`."""
    expansion: Expansion
    cases: Sequence[Case]
    fast: Set[str]
    """The names of the cases that fast mode has."""
    excluded: Sequence[ExcludedCase]
    """The cases that the request would select if no exclude removed them."""

    def in_mode(self, mode: Mode) -> "ChosenMatrix":
        if mode is Mode.FULL or self.by_id:
            return self
        return self.only(lambda case: case.name in self.fast)

    def beyond_fast(self) -> "ChosenMatrix":
        return self.only(lambda case: case.name not in self.fast)

    def only(self, wanted: Callable[[Case], bool]) -> "ChosenMatrix":
        return replace(self, cases=list(filter(wanted, self.cases)))


def choose_matrices(
    request: Request,
    catalog: Catalog,
    resolver: TargetResolver,
    lenient: bool = False,
    of_jobs: Iterable[Path] = (),
) -> list[ChosenMatrix]:
    """Loads and expands the request's matrices.

    `of_jobs` has the files of all CI jobs' matrices. The explored workloads are shared among those, so that
    every job gives a matrix the same ones.
    """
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
        cases, excluded = (
            _named(names, matrix, expansion, request.explain)
            if names
            else (expansion.cases, expansion.excluded)
        )
        return ChosenMatrix(
            matrix, path.resolve(), given, bool(names), swept_in, expansion, cases, fast, excluded
        )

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


def _named(
    names: Sequence[str], matrix: Matrix, expansion: Expansion, explain: bool
) -> tuple[Sequence[Case], Sequence[ExcludedCase]]:
    """Finds the named cases. An excluded one is an error, unless the plan is to `explain` it."""
    wanted = set(names)
    found = {case.name: case for case in expansion.cases if case.name in wanted}
    missing = wanted - found.keys()
    excluded = {each.name: each for each in expansion.excluded if each.name in missing}
    for name in (each for each in names if each not in found):
        if name not in excluded:
            raise InputError(_no_such_case(name, expansion), Location(matrix.where.source))
        if not explain:
            raise InputError(excluded[name].exclusion.sentence(f"the case {name}"))
    return list(found.values()), list(excluded.values())


def _no_such_case(name: str, expansion: Expansion) -> str:
    """Words the error for a mistyped name. Comparing letters is slow, so names are first ranked by words."""
    words = set(name.lower().split("-"))
    names = (each.name for each in expansion.cases)
    alike = heapq.nsmallest(100, names, key=lambda each: len(words.symmetric_difference(each.split("-"))))
    return (
        f"no case {name}; {suggestion(name, alike)} (a case on an undeclared target also needs its "
        "--matrix-target, and an explored one its --matrix-explore and --matrix-seed)"
    )


def _with_kernels_in(names: Sequence[str], matrix: Matrix, catalog: Catalog) -> Matrix:
    """Adds the project's own kernels that these ids end in, so that such an id needs no --matrix-target."""
    declared = {each.target for each in matrix.used_targets()}
    extra = [
        each
        for each in (declare(spelling, matrix.where) for spelling in catalog.named_kernels())
        if each.target not in declared and any(name.endswith(f"-{each.target.label}") for name in names)
    ]
    return replace(matrix, suites=tuple(each.on((*each.targets, *extra)) for each in matrix.suites))
