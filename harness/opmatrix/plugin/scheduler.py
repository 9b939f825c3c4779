"""Sends xdist's workers a whole workload at a time, so that its targets share one reference."""

from collections import Counter, deque
from collections.abc import Iterable

import pytest
from xdist.remote import Producer
from xdist.scheduler import LoadScheduling
from xdist.workermanage import WorkerController

from opmatrix.base.outcome import Outcome
from opmatrix.planning.cost import milliseconds
from opmatrix.planning.plan import Plan

_LEAST_QUEUED = 2
"""A worker starts a test only when it knows the next one, or that there is none."""
_LONGEST_TAIL = 0.02
"""A workload goes first if it takes more than this fraction of a worker's share of the run."""


class WorkloadScheduling(LoadScheduling):
    """Replaces xdist's default scheduler. Tests that aren't cases stay in `pending`, and go out first."""

    def __init__(self, config: pytest.Config, log: Producer, plan: Plan) -> None:
        super().__init__(config, log)
        self._cases = {each.case.id: each for each in plan.cases}
        self._ids: list[str] = []
        self._workloads: deque[list[int]] = deque()

    @property
    def tests_finished(self) -> bool:
        return not self._workloads and super().tests_finished

    @property
    def has_pending(self) -> bool:
        return bool(self._workloads or super().has_pending)

    def schedule(self) -> None:
        """Start sending tests. xdist calls this again when a worker has replaced a crashed one."""
        if self.collection is None:
            first, *others = self.node2collection.values()
            if any(other != first for other in others):
                super().schedule()  # which reports the difference and sends nothing
                return
            self._ids = self.collection = first
            self.pending, workloads = self._split(range(len(first)))
            self._workloads.extend(self._long_first(workloads))
            self._start()
        for node in self.nodes:
            self.check_schedule(node)

    def check_schedule(self, node: WorkerController, duration: float = 0) -> None:
        if self.pending:
            super().check_schedule(node, duration)
        if self.pending or node.shutting_down:
            return
        self._top_up(node, _LEAST_QUEUED)
        if not self._workloads:
            node.shutdown()

    def remove_node(self, node: WorkerController) -> str | None:
        """Requeue a crashed worker's tests, except the first, which is the one that crashed."""
        queued = self.node2pending[node]
        queued[1:], workloads = self._split(queued[1:])
        self._workloads.extendleft(reversed(workloads))
        return super().remove_node(node)

    def _start(self) -> None:
        """Give every worker something before any gets more, in chunks like those of xdist's first round."""
        if self.maxschedchunk is None:
            self.maxschedchunk = len(self._ids)
        share = len(self.pending) // len(self.nodes)
        chunk = max(_LEAST_QUEUED, min(share // 4, self.maxschedchunk)) if share >= _LEAST_QUEUED else 1
        for node in self.nodes:
            if self.pending:
                self._send(node, self.pending[:chunk])
                del self.pending[:chunk]
            self._top_up(node, 1)

    def _top_up(self, node: WorkerController, least: int) -> None:
        while self._workloads and len(self.node2pending[node]) < least:
            self._send(node, self._workloads.popleft())

    def _send(self, node: WorkerController, indices: list[int]) -> None:
        self.node2pending[node] += indices
        node.send_runtest_some(indices)

    def _split(self, indices: Iterable[int]) -> tuple[list[int], list[list[int]]]:
        """Separate the tests that aren't cases from the cases, which are grouped by workload."""
        others: list[int] = []
        workloads: dict[str, list[int]] = {}
        for index in indices:
            planned = self._cases.get(self._ids[index])
            (workloads.setdefault(planned.case.workload.id, []) if planned else others).append(index)
        return others, list(workloads.values())

    def _long_first(self, workloads: list[list[int]]) -> list[list[int]]:
        """Move the slow workloads to the front, slowest first. The rest keep their order."""
        costs: Counter[int] = Counter()
        for indices in workloads:
            for planned in (self._cases[self._ids[index]] for index in indices):
                if planned.status is not Outcome.UNSUPPORTED:
                    costs[indices[0]] += milliseconds(planned.case.workload, planned.resolved.cost)
        short = _LONGEST_TAIL * costs.total() / len(self.nodes)
        return sorted(workloads, key=lambda indices: -max(costs[indices[0]], short))
