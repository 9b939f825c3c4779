"""The ways in which tests come to be required."""

from collections.abc import Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import Declared
from opmatrix.planning.marked.model import Entry
from opmatrix.planning.plan import Elsewhere, Requirement


def requirements(
    entries: Sequence[Entry], given: Sequence[Declared], demanded: Mapping[Declared, str], job: bool
) -> tuple[Requirement, ...]:
    """`demanded` has the identity of each target of `--matrix-require`: any twin can meet it."""
    targeted = [
        (each.declared, each)
        for each in entries
        if each.declared and each.elsewhere in {None, Elsewhere.SHARD}
    ]

    def of(wanted: Declared, identity: str = "", explicit: bool = False) -> Requirement:
        own = [
            entry
            for declared, entry in targeted
            if declared.target == wanted.target or (identity and entry.identity == identity)
        ]
        shared = any(
            each.elsewhere and each.status not in {Outcome.SKIPPED, Outcome.EXCLUDED} for each in own
        )
        return Requirement(wanted.spelling, frozenset(each.id for each in own), explicit, shared)

    promised = {it.target: it for it, entry in targeted if job and entry.status is not Outcome.EXCLUDED}
    return (
        *(of(each) for each in (*given, *promised.values())),
        *(of(each, identity, explicit=True) for each, identity in demanded.items()),
        *(
            Requirement(declared.spelling, frozenset([entry.id]))
            for declared, entry in targeted
            if entry.named and entry.status is Outcome.UNAVAILABLE
        ),
    )
