"""Reads a file's known failures and numerics into rules, each with the filters for its cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opmatrix.api.registry import Operator
from opmatrix.base.checks import Allowance, Check, Happens, KnownFailure
from opmatrix.base.errors import InputError
from opmatrix.base.numerics import Declaration
from opmatrix.matrix import document
from opmatrix.matrix.filters import Filter, every_case, parse_filter
from opmatrix.matrix.numerics import declaration_of
from opmatrix.matrix.within import read_allowances
from opmatrix.matrix.yaml_tree import YamlMapping


@dataclass(frozen=True)
class Lift:
    """An exception to a rule, from `lift` or `unless`."""

    cases: Filter
    checks: tuple[Check, ...] = ()
    match: str | None = None

    def names(self, said: KnownFailure | Declaration) -> bool:
        if isinstance(said, Declaration):
            return False
        return said.check in (self.checks or Check) and self.match in {None, *said.match}


@dataclass(frozen=True)
class Rule:
    """A known failure or a declaration of numerics, with the filter for its cases and its exceptions."""

    cases: Filter
    said: KnownFailure | Declaration
    lifts: tuple[Lift, ...] = ()
    narrower: tuple[Filter, ...] = ()
    """The `where` filter inside the rule's `within`, if it has one. A case must match that too."""
    shared: bool = False
    """Whether it comes from a file that serves several matrices, so that it may match no case of one."""

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self.cases, *self.narrower, *(each.cases for each in self.lifts)


def read_rules(content: document.Rules, operators: Mapping[str, Operator], bundled: bool) -> list[Rule]:
    return rules_of([*content.known_failures, *content.numerics], operators, bundled)


def rules_of(
    entries: Sequence[document.KnownFailureSection | document.NumericsSection],
    operators: Mapping[str, Operator],
    bundled: bool,
) -> list[Rule]:
    # A bundled rule can't apply to an operator that the project has replaced with one of other parameters.
    foreign = {name for name, operator in operators.items() if bundled and operator.unlike_bundled}
    rules: list[Rule] = []
    for number, entry in enumerate(entries):
        try:
            if isinstance(entry, document.NumericsSection):
                rules += _numerics_rules(entry, operators, bundled)
            else:
                rules += _known_rules(entry, number, operators, bundled)
        except InputError:
            if not foreign:
                raise
    return [each for each in rules if not each.cases.ops or each.cases.ops - foreign]


def _numerics_rules(
    entry: document.NumericsSection, operators: Mapping[str, Operator], bundled: bool
) -> list[Rule]:
    declaration = declaration_of(entry, bundled)
    filters = [parse_filter(each, operators) for each in entry.where] or [every_case(entry.source.where)]
    return [Rule(each, declaration, _exceptions(entry.unless, operators)) for each in filters]


def _known_rules(
    entry: document.KnownFailureSection, number: int, operators: Mapping[str, Operator], bundled: bool
) -> Iterator[Rule]:
    source = entry.source
    if entry.flaky_until and entry.happens is not Happens.ALWAYS:
        raise InputError("'happens' takes the place of 'flaky_until'; keep one", source.at("flaky_until"))
    filters, lifts = (
        [parse_filter(each, operators) for each in entry.where],
        _exceptions(entry.unless, operators),
    )
    limits: dict[tuple[Filter, ...], list[Allowance]] = {}
    for where, allowance in read_allowances(entry):
        limits.setdefault(() if where is None else (parse_filter(where, operators),), []).append(allowance)
    for check in dict.fromkeys(entry.check):
        failure = KnownFailure(
            check,
            entry.reason,
            source.where,
            tuple(entry.match),
            entry.flaky_until,
            bundled,
            happens=entry.happens,
            number=number,
            input_kind=tuple(entry.input_kind),
        )
        for narrower, within in limits.items() or [((), [])]:
            yield from (
                Rule(each, replace(failure, within=tuple(within)), lifts, narrower) for each in filters
            )


def _exceptions(unless: Sequence[YamlMapping], operators: Mapping[str, Operator]) -> tuple[Lift, ...]:
    return tuple(Lift(parse_filter(each, operators)) for each in unless)


def as_shared(rule: Rule, matrices: Sequence[str]) -> Rule:
    """Mark a rule as coming from a shared file, which serves these `matrices`.

    A failure that happens rarely is sure to show only in a run of all of them, so the rule records their
    names.
    """
    said = rule.said
    if isinstance(said, KnownFailure) and said.happens is Happens.RARELY:
        said = replace(said, matrices=tuple(sorted(rule.cases.matrices or matrices)))
    return replace(rule, said=said, shared=True)


def lifted(
    inherited: Sequence[Rule], entries: Sequence[document.LiftSection], operators: Mapping[str, Operator]
) -> list[Rule]:
    lifts = [Lift(parse_filter(each.where, operators), tuple(each.check), each.match) for each in entries]
    # The wording of the bundled entries changes between releases, and a stored matrix must still load.
    any_bundled = any(rule.said.bundled for rule in inherited)
    for lift in lifts:
        if not (any(lift.names(rule.said) for rule in inherited) or (lift.match and any_bundled)):
            message = "this lifts nothing: no such known failure comes through 'extends' or 'include'"
            raise InputError(message, lift.cases.where)
    return [
        replace(rule, lifts=(*rule.lifts, *(lift for lift in lifts if lift.names(rule.said))))
        for rule in inherited
    ]
