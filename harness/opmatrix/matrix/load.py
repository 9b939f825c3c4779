"""Reads a matrix file, and those that it extends, into a `Matrix`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.api.registry import Operator
from opmatrix.api.targets import parse_target
from opmatrix.base.errors import InputError, Location, located
from opmatrix.base.project import SHARED, Project
from opmatrix.machine import cpus
from opmatrix.machine.spelling import spell
from opmatrix.matrix import document, files
from opmatrix.matrix.explore import Exploration
from opmatrix.matrix.filters import Filter, find_operator, parse_filter
from opmatrix.matrix.model import Declared
from opmatrix.matrix.rules import Rule, as_shared, lifted, read_rules
from opmatrix.matrix.workloads import count_rows
from opmatrix.matrix.yaml_file import MOST_CASES, read_yaml
from opmatrix.matrix.yaml_tree import YamlMapping


@dataclass(frozen=True)
class Suite:
    declaration: document.SuiteSection
    operator: Operator
    targets: tuple[Declared, ...]
    requires: frozenset[str]
    excludes: tuple[Filter, ...]
    borrowed: bool
    """Whether it is a bundled suite whose operator the project has replaced with its own."""
    replaced: tuple[Declared, ...] = ()
    """The targets that `extends` or the command line has replaced. A filter may still name them."""

    @property
    def named(self) -> tuple[Declared, ...]:
        """Every target that a filter may name."""
        return *self.targets, *self.replaced

    def on(self, targets: Sequence[Declared]) -> "Suite":
        return replace(self, targets=tuple(targets), replaced=(*self.replaced, *self.targets))


@dataclass(frozen=True)
class Matrix:
    name: str
    where: Location
    targets: tuple[Declared, ...] = ()
    """The targets of each suite that lists none of its own."""
    suites: tuple[Suite, ...] = ()
    excludes: tuple[Filter, ...] = ()
    rules: tuple[Rule, ...] = ()
    exploration: Exploration | None = None

    def on(self, targets: Sequence[Declared]) -> "Matrix":
        """Returns a copy in which every suite has these targets in place of its own."""
        return replace(self, targets=tuple(targets), suites=tuple(suite.on(targets) for suite in self.suites))

    def used_targets(self) -> list[Declared]:
        return list(dict.fromkeys(declared for suite in self.suites for declared in suite.targets))


def load_matrix(
    path: Path, project: Project, operators: Mapping[str, Operator], extended_by: tuple[Path, ...] = ()
) -> Matrix:
    shown = project.show(path)
    if path.stem.endswith(SHARED):
        raise InputError(
            "this file holds shared entries, and is no matrix; 'include' it in one", Location(shown)
        )
    source = read_yaml(path, shown)
    if not isinstance(source, YamlMapping):
        raise InputError("expected a matrix: a mapping with 'targets' and 'suites'", Location(shown, 1))
    content = document.MatrixFile.model_validate(source)
    base, ours = Matrix("", source.where), files.is_bundled(path)
    if content.extends:
        with located(source.at("extends")):
            parent = files.find_matrix(content.extends, project, path.parent, but=path.resolve())
            if parent.resolve() in extended_by:
                raise InputError(f"{content.extends} extends this matrix in turn")
        base = load_matrix(parent, project, operators, (*extended_by, path.resolve()))
    if content.targets is not None:
        base = base.on(_targets(source, ours))
    # Aliases can repeat a suite endlessly, so count before any work is spent on one.
    refuse_oversized(
        [(suite, len(base.targets if suite.targets is None else suite.targets)) for suite in content.suites]
    )
    suites = [_suite(suite, base.targets, operators, ours) for suite in content.suites]
    inherited = list(base.rules)
    for name, where in source.entries("include"):
        with located(where):
            included = files.find_shared(str(name).strip(), project, path.parent)
        inherited += _shared_rules(included, project, operators, inherited)
    rules = [*lifted(inherited, content.lift, operators), *read_rules(content, operators, ours)]
    for everywhere in () if extended_by else files.for_every_matrix(project):
        rules += _shared_rules(everywhere, project, operators, rules)
    return Matrix(
        name=path.stem,
        where=Location(shown, source.where.line),
        targets=base.targets,
        suites=(*base.suites, *suites),
        excludes=(
            *base.excludes,
            *(parse_filter(each, operators, with_reason=True) for each in content.exclude),
        ),
        rules=tuple(rules),
    )


def refuse_oversized(suites: Sequence[tuple[document.SuiteSection, int]]) -> None:
    """Refuses a matrix with too many cases, given each suite with its number of targets."""
    counts = [count_rows(suite) * max(1, targets) for suite, targets in suites]
    if sum(counts) > MOST_CASES:
        largest, _ = suites[counts.index(max(counts))]
        message = f"the matrix expands to {sum(counts):,} cases, and the limit is {MOST_CASES:,}"
        raise InputError(f"{message}; this suite has the most, {max(counts):,}", largest.source.where)


def declare(spelling: object, where: Location) -> Declared:
    requires, optional = frozenset[str](), False
    if (
        isinstance(spelling, YamlMapping)
        and "kind" not in spelling
        and spelling.keys() & {"target", "requires"}
    ):
        entry = document.TargetWithNeeds.model_validate(spelling)
        spelling, requires, optional = entry.target, _features(entry.source), entry.optional
    with located(where):
        return Declared(parse_target(spelling), spell(spelling), where, requires, optional=optional)


def _targets(source: YamlMapping, ours: bool) -> tuple[Declared, ...]:
    if not (entries := source.entries("targets")):
        raise InputError("the list of targets is empty", source.at("targets"))
    return tuple(replace(declare(*entry), bundled=ours) for entry in entries)


def _features(source: YamlMapping) -> frozenset[str]:
    names: frozenset[str] = frozenset()
    for spelling, where in source.entries("requires"):
        with located(where):
            names |= cpus.feature_names([str(spelling)])
    return names


def _suite(
    suite: document.SuiteSection, targets: tuple[Declared, ...], operators: Mapping[str, Operator], ours: bool
) -> Suite:
    operator = find_operator(suite.op, operators, suite.source.at("op"))
    return Suite(
        declaration=suite,
        operator=operator,
        borrowed=ours and not operator.origin.bundled,
        targets=targets if suite.targets is None else _targets(suite.source, ours),
        requires=_features(suite.source),
        excludes=tuple(parse_filter(each, operators, with_reason=True) for each in suite.exclude),
    )


def _shared_rules(
    path: Path, project: Project, operators: Mapping[str, Operator], present: Sequence[Rule]
) -> list[Rule]:
    """Return a shared file's rules, or none if they are already among the `present` ones."""
    shown, ours = project.show(path), files.is_bundled(path)
    if any(each.said.where.source == shown for each in present) or (source := read_yaml(path, shown)) is None:
        return []
    if not isinstance(source, YamlMapping):
        raise InputError("expected a mapping with 'known_failures' or 'numerics'", Location(shown, 1))
    served = files.served_by(path, project)
    return [
        as_shared(it, served) for it in read_rules(document.Rules.model_validate(source), operators, ours)
    ]
