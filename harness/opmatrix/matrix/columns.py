"""Works out a target's excludes and rules once for all workloads that match the same filters."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from opmatrix.matrix.filters import Filter
from opmatrix.matrix.load import Matrix, Suite
from opmatrix.matrix.model import Condition, Declared, Exclusion, Excuse
from opmatrix.matrix.rules import Rule


class TargetColumn(NamedTuple):
    declared: Declared
    label: str
    matching: Set[Filter]
    left_out: Exclusion | None
    """The exclude that removes its cases on every host, if there is one."""
    conditions: tuple[Condition, ...]
    excuses: tuple[Excuse, ...]


def column(matrix: Matrix, suite: Suite, declared: Declared, label: str, hits: Set[Filter]) -> TargetColumn:
    """Work out one target's excludes and rules for the workloads that match exactly the filters `hits`."""
    matching = {each for each in hits if each.matches_column(matrix.name, declared.target)}
    exclusions = tuple(
        Exclusion(each.when, each.reason, each.where)
        for each in (*suite.excludes, *matrix.excludes)
        if each in matching
    )
    left_out = next((each for each in exclusions if not each.when), None)
    conditions = (Condition(suite.requires | declared.requires, exclusions),)
    return TargetColumn(declared, label, matching, left_out, conditions, excuses_of(matrix.rules, matching))


def excuses_of(rules: Iterable[Rule], matching: Set[Filter]) -> tuple[Excuse, ...]:
    return tuple(
        Excuse(
            rule.said,
            tuple(each.when for each in (rule.cases, *rule.narrower)),
            tuple(each.cases.when for each in rule.lifts if each.cases in matching),
        )
        for rule in rules
        if rule.cases in matching and all(each in matching for each in rule.narrower)
    )
