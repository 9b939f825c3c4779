"""Deals cases to xdist's workers a workload at a time, so that its targets share one reference."""

import itertools
from collections import Counter, deque
from collections.abc import Iterable

import pytest
from xdist.remote import Producer
from xdist.scheduler import LoadScheduling
from xdist.workermanage import WorkerController

from opmatrix.planning.cost import milliseconds
from opmatrix.planning.plan import Plan, Status

_LEAST_QUEUED = 2
"""A worker starts a test only when it knows the next one, or that there is none."""
_LONGEST_TAIL = 0.02
"""Of a worker's share of the run. A workload that takes longer goes first."""


class WorkloadScheduling(LoadScheduling):
    """Other tests stay in `pending`, and go out first, in xdist's own chunks."""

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
        """xdist calls this again when a worker has replaced a crashed one."""
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self._ids = self.collection = next(iter(self.node2collection.values()))
            self.pending, workloads = self._split(range(len(self.collection)))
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
        """The first of a crashed worker's tests is the one that crashed. The rest go to others."""
        queued = self.node2pending[node]
        queued[1:], workloads = self._split(queued[1:])
        self._workloads.extendleft(reversed(workloads))
        return super().remove_node(node)

    def _start(self) -> None:
        """Every worker gets something before any gets more. The chunks are those of xdist's first round."""
        if self.maxschedchunk is None:
            self.maxschedchunk = len(self._ids)
        count, nodes = len(self.pending), self.nodes
        if count < _LEAST_QUEUED * len(nodes):
            for node in itertools.islice(itertools.cycle(nodes), count):
                self._send_tests(node, 1)
        else:
            for node in nodes:
                self._send_tests(node, max(_LEAST_QUEUED, min(count // len(nodes) // 4, self.maxschedchunk)))
        for node in nodes:
            self._top_up(node, 1)

    def _top_up(self, node: WorkerController, least: int) -> None:
        while self._workloads and len(self.node2pending[node]) < least:
            self.node2pending[node] += (indices := self._workloads.popleft())
            node.send_runtest_some(indices)

    def _split(self, indices: Iterable[int]) -> tuple[list[int], list[list[int]]]:
        """The tests that aren't cases, and the cases of each workload."""
        others: list[int] = []
        workloads: dict[str, list[int]] = {}
        for index in indices:
            planned = self._cases.get(self._ids[index])
            (workloads.setdefault(planned.case.workload.id, []) if planned else others).append(index)
        return others, list(workloads.values())

    def _long_first(self, workloads: list[list[int]]) -> list[list[int]]:
        """The rest keep their order."""
        costs: Counter[int] = Counter()
        for indices in workloads:
            for planned in (self._cases[self._ids[index]] for index in indices):
                if planned.status is not Status.UNSUPPORTED:
                    costs[indices[0]] += milliseconds(planned.case.workload, planned.resolved.cost)
        short = _LONGEST_TAIL * costs.total() / len(self.nodes)
        return sorted(workloads, key=lambda indices: -max(costs[indices[0]], short))
