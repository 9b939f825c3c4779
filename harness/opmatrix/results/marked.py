"""Summarises a run's hand-written tests, and says why a run can be red although no test failed."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass

from opmatrix.base.outcome import Outcome
from opmatrix.planning.marked.model import MarkedPlan
from opmatrix.planning.plan import Elsewhere
from opmatrix.results.account import Account, outcome_of
from opmatrix.results.summary import counted, elsewhere_lines, reason_lines, table, with_remarks

_COLUMNS = (
    *(Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED, Outcome.DUPLICATE, Outcome.UNAVAILABLE),
    *(Outcome.XFAILED, Outcome.UNCHECKED, Outcome.EXCLUDED, Outcome.NOT_RUN),
)
CHECKED = {Outcome.PASSED, Outcome.FAILED, Outcome.XFAILED}
"""The outcomes of a test that checked something, and so can meet a requirement."""
RAN = CHECKED | {Outcome.UNCHECKED}
"""The outcomes of a test whose body ran."""


@dataclass(frozen=True)
class CasesBeside:
    """What the matrix cases of the same run did, since they too can make a run of tests green."""

    selected: bool = False
    in_other_shards: bool = False
    met: Set[str] = frozenset()
    """The required targets that executed a case, here or in another shard."""


class Tally:
    """A plan of hand-written tests, with the outcomes that pytest `reported` for them by node id."""

    def __init__(self, plan: MarkedPlan, reported: Mapping[str, Outcome], cases: CasesBeside) -> None:
        self._plan, self._own, self._reported, self._cases = plan, plan.own, reported, cases
        # pytest's own exit status answers for a test that never ran, so here that counts as a skip.
        outcomes = {each.id: reported.get(each.id, Outcome.SKIPPED) for each in self._own}
        self.account = Account(
            "test", self._own, outcomes, {it for it in outcomes if outcomes[it] in CHECKED}
        )
        self._ran = not RAN.isdisjoint(outcomes.values())

    @property
    def idle(self) -> bool:
        """Whether this shard has nothing to execute because the other shards have it all."""
        running = {each.elsewhere for each in self._plan.tests if each.status is Outcome.RUN}
        others = Elsewhere.SHARD in running or self._cases.in_other_shards
        return bool(self._plan.tests) and others and None not in running and not self._cases.selected

    def shortfalls(self, rerun: bool) -> list[str]:
        plan = self._plan
        ours = any(each.marked or plan.job or plan.shard for each in plan.tests)
        owes_one = ours and not (self._ran or self._cases.selected or self.idle)
        return self.account.shortfalls(plan.requirements, self._cases.met, rerun, owes_one)

    def summary(self, with_table: bool) -> list[str]:
        """Counts each target's tests by outcome, and gives a line for each reason why a test didn't run."""
        targeted = [each for each in self._own if each.declared.spelling]
        rows = [(each.declared.spelling, outcome_of(each, self._reported)) for each in targeted if with_table]
        reasons = {(it.declared.spelling, it.status, it.reason) for it in targeted if not it.kept}
        skips = Counter(each.reason for each in self._own if each.status is Outcome.SKIPPED)
        remarks = [
            *reason_lines(sorted(reasons)),
            *(f"skipped {counted(count, 'test')}: {reason}" for reason, count in sorted(skips.items())),
            *elsewhere_lines((each.elsewhere for each in self._plan.tests if each.elsewhere), "test"),
        ]
        if self.idle:
            remarks.append(f"this shard {'has nothing that can run here' if self._own else 'is empty'}")
        return with_remarks(table(rows, _COLUMNS) if rows else [], remarks)
