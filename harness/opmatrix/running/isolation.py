"""Finds out whether a failure is the case's own, or depends on the cases that its worker ran before."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from opmatrix.base.checks import Finding
from opmatrix.planning.plan import PlannedCase
from opmatrix.running.execution import Execution
from opmatrix.running.pool import ServedCase
from opmatrix.running.runner import Runner

_ENOUGH_ALONE = 2
"""After a kernel fails the same checks alone this often, its further such failures aren't tried alone."""
_MOST_REPLAY_SECONDS = 60.0


@dataclass(frozen=True)
class Dependence:
    """Describes a failed case that passed when it ran alone in a new worker."""

    followed: int
    """How many cases its worker had run before it."""
    earlier: Sequence[PlannedCase]
    """The earlier cases that are suspected of causing the failure."""
    repeats: bool | None
    """Whether the case failed again after the `earlier` ones, or `None` if they are too slow to replay."""


class Isolator:
    def __init__(
        self,
        runner: Runner,
        unexcused: Callable[[PlannedCase, Execution], Sequence[Finding]],
        interruption: type[BaseException],
    ) -> None:
        """`interruption` is the exception by which another plugin ends a test that takes too long."""
        self._runner, self._unexcused, self._interruption = runner, unexcused, interruption
        self._alone: Counter[Hashable] = Counter()

    def examine(self, planned: PlannedCase, findings: Sequence[Finding]) -> Dependence | None:
        """Find the earlier cases behind the failure just seen, or return `None` if it is the case's own."""
        earlier = self._runner.pool.current.served[:-1]
        fault = planned.kernel.key, planned.resolved.identity, frozenset(each.check for each in findings)
        if self._runner.settings.wrapper or self._alone[fault] >= _ENOUGH_ALONE:
            return None
        if not earlier or self._fails_after([], planned):
            self._alone[fault] += 1
            return None
        try:
            culprits, repeats = self._culprits(earlier, planned)
        except self._interruption:
            culprits, repeats = earlier, None
        finally:
            self._runner.pool.retire()
        return Dependence(len(earlier), [each.planned for each in culprits], repeats)

    def _culprits(
        self, earlier: Sequence[ServedCase], planned: PlannedCase
    ) -> tuple[Sequence[ServedCase], bool | None]:
        """Find the earlier cases that cause the failure: try the last one, then all, and then bisect."""
        if self._fails_after(earlier[-1:], planned):
            return earlier[-1:], True
        if sum(each.seconds for each in earlier) > _MOST_REPLAY_SECONDS:
            return earlier, None
        if len(earlier) == 1 or not self._fails_after(earlier, planned):
            return earlier, False
        while (middle := len(earlier) // 2) and (
            half := next(
                (it for it in (earlier[middle:], earlier[:middle]) if self._fails_after(it, planned)), None
            )
        ):
            earlier = half
        return earlier, True

    def _fails_after(self, earlier: Sequence[ServedCase], planned: PlannedCase) -> bool:
        self._runner.pool.retire()
        for each in earlier:
            self._runner.run(each.planned)
        return bool(self._unexcused(planned, self._runner.run(planned)))
