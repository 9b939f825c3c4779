"""Turns `--matrix` options and node ids into the matrices to expand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.base.errors import InputError, Location, located, suggestion
from opmatrix.base.project import Project
from opmatrix.matrix import files
from opmatrix.matrix.load import Matrix, declare, load_matrix
from opmatrix.matrix.model import Case, Declared
from opmatrix.planning.request import Request
from opmatrix.planning.worker.catalog import Catalog


@dataclass(frozen=True)
class Source:
    matrix: Matrix
    file: Path
    """Resolved."""
    path: str
    """As given, if the matrix can't be found by its name."""
    names: tuple[str, ...]
    """The cases that node ids ask for; empty for the whole matrix."""
    swept_in: bool = False
    """It is a bundled matrix that only `all` asks for."""

    def named_cases(self, cases: Sequence[Case]) -> Sequence[Case]:
        if not self.names:
            return cases
        found = {case.name: case for case in cases if case.name in self.names}
        for name in self.names:
            if name not in found:
                hint = suggestion(name, [case.name for case in cases[:5000]])
                raise InputError(
                    f"no case {name}; {hint} (a case on an undeclared target also needs its --matrix-target)",
                    Location(self.matrix.where.source),
                )
        return list(found.values())


def find_sources(
    project: Project, request: Request, catalog: Catalog, targets: Sequence[Declared]
) -> list[Source]:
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
                raise InputError(
                    "pytest can't have '::' or '[' in a matrix's name; rename it", Location(str(path))
                )
            if path.resolve().parent != project.matrices.resolve() and path == request.cwd / files.given_path(
                wanted
            ):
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

    sources = []
    for stem, path in paths.items():
        asked = tuple(names.get(stem, ())) if all(names.get(stem, ())) else ()
        matrix = load_matrix(path, project, catalog.operators)
        matrix = matrix.on(targets) if targets else _with_kernels_in(asked, matrix, catalog)
        swept_in = stem not in by_name and not asked
        sources.append(Source(matrix, path.resolve(), given.get(stem, ""), asked, swept_in))
    return sources


def _with_kernels_in(names: Sequence[str], matrix: Matrix, catalog: Catalog) -> Matrix:
    """Add the project's own kernels that these ids end in, so that such an id needs no --matrix-target."""
    declared = {each.target for each in matrix.used_targets()}
    extra = [
        each
        for each in (declare(spelling, matrix.where) for spelling in catalog.named_kernels())
        if each.target not in declared and any(name.endswith(f"-{each.target.label}") for name in names)
    ]
    return replace(matrix, suites=tuple(each.on((*each.targets, *extra)) for each in matrix.suites))
