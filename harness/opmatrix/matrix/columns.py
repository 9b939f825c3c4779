"""Works out a target's excludes and known failures once for all workloads that match the same filters."""

from collections.abc import Set
from typing import NamedTuple

from opmatrix.matrix.filters import Filter
from opmatrix.matrix.load import Matrix, Suite
from opmatrix.matrix.model import Condition, Declared, Exclusion, Excuse


class TargetColumn(NamedTuple):
    declared: Declared
    label: str
    matching: Set[Filter]
    left_out: Exclusion | None
    """The exclude that removes its cases on every host, if there is one."""
    conditions: tuple[Condition, ...]
    excuses: tuple[Excuse, ...]


def column(matrix: Matrix, suite: Suite, declared: Declared, label: str, hits: Set[Filter]) -> TargetColumn:
    """Apply to one target the filters that a group of workloads matches, which are `hits`."""
    matching = {each for each in hits if each.matches_target(declared.target)}
    exclusions = tuple(
        Exclusion(each.when, each.reason, each.where)
        for each in (*suite.excludes, *matrix.excludes)
        if each in matching
    )
    excuses = tuple(
        Excuse(
            known.failure,
            known.cases.when,
            tuple(each.cases.when for each in known.lifts if each.cases in matching),
        )
        for known in matrix.known
        if known.cases in matching
    )
    left_out = next((each for each in exclusions if not each.when), None)
    conditions = (Condition(suite.requires | declared.requires, exclusions),)
    return TargetColumn(declared, label, matching, left_out, conditions, excuses)
