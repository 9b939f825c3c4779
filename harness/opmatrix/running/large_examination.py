"""Checks a large case by tiling its buffers with the trials of a small workload, the fold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from opmatrix.api.arrays import POISON, Array
from opmatrix.base.checks import PLAIN_CHECKS, Check, Happens
from opmatrix.matrix.model import Workload
from opmatrix.oracle.folding.fold import Fold
from opmatrix.oracle.folding.judge import (
    Blanks,
    LaunchJudge,
    MayBeUnwritten,
    blanks_of,
    changed_inputs,
)
from opmatrix.oracle.folding.tile import Tile, TileFinding
from opmatrix.oracle.folding.wording import how_checked
from opmatrix.oracle.judge import judge_fences
from opmatrix.oracle.normalization import PEAKED
from opmatrix.oracle.trial import Launches, Trial
from opmatrix.planning.cost import is_heavy
from opmatrix.running.examination import Examination, Judging, WorkloadFixture
from opmatrix.running.launches import Outputs, fill, second_poisons
from opmatrix.running.messages import Progress, Task

_MOST_LAUNCHES = 12
"""The most launches for one check. A fold with few outputs would otherwise get hundreds, all at full size."""
_HEAVY_LAUNCHES = 2
"""The launches for one check past 512 MiB of tensors. Two give an elementwise operator both signs."""


class LargeFixture(WorkloadFixture):
    """A fixture with the large workload's buffers, and the fold's parameters and trials."""

    def __init__(self, workload: Workload, seed: int, memory: int, fold: Fold) -> None:
        super().__init__(replace(workload, elements=0), seed, memory)
        self.fold, self.params = fold, fold.small
        self._arguments = fold.small, workload.id, seed


class LargeExamination(Examination):
    _fixture: LargeFixture

    def __init__(self, task: Task, fixture: LargeFixture) -> None:
        super().__init__(task, fixture)
        self._in_tile: list[TileFinding] = []
        self._poison_seen = self._shortened = False

    def _check(self, checks: Iterable[Check]) -> Iterator[Progress]:
        for check in checks:  # one at a time, since each has its own limit of launches
            yield from super()._check([check])

    def _run(self, trials: Iterable[Launches], judge: Judging) -> Iterator[Progress]:
        def judge_tile(tile: Tile, outputs: Array, unwritten: Array) -> list[TileFinding]:
            self._in_tile = []
            judge(tile, [outputs], [unwritten])
            return self._in_tile

        fold, output = self._fixture.fold, self._fixture.buffers.output
        for trial in self._chosen(each.solved for each in trials):
            blanks: Blanks | None = None
            while True:
                if self._poison_seen:
                    yield from self._launch(trial, *second_poisons(self._fixture.buffers))
                    blanks = blanks_of(fold, output)
                yield from self._launch(trial, POISON)
                launch = LaunchJudge(fold, trial, judge_tile, self._task.known)
                try:
                    launch.judge(output, blanks)
                    break
                except MayBeUnwritten:
                    self._poison_seen = True
            for finding, tile, outputs in launch.findings():
                self._record([finding], tile, 0, [outputs])

    def _chosen(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Split the trials into single launches, and yield those that fit the case's limit of launches."""
        fold, task = self._fixture.fold, self._task
        # A known failure that doesn't happen is an error, and it may need a later launch.
        awaited = {each.check for each in task.known if each.happens is Happens.ALWAYS}
        launches = (trial.only(launch) for trial in trials for launch in range(trial.launches))
        for count, trial in enumerate(launches):
            hurried = is_heavy(task.workload) and trial.check not in awaited
            # Always keep the `peaked` inputs, since only they show that a long row lost its last element.
            optional = trial.check in PLAIN_CHECKS and trial.theme != PEAKED
            if optional and count >= (_HEAVY_LAUNCHES if hurried else _MOST_LAUNCHES):
                self._shortened = True
                continue
            inputs = {name: fold.as_launched(name, each[0, ...])[None] for name, each in trial.inputs.items()}
            yield replace(trial, inputs=inputs)

    def _launch(self, trial: Trial, poison: int) -> Iterator[Progress]:
        fold, buffers = self._fixture.fold, self._fixture.buffers
        for name, values in trial.inputs.items():
            fold.inputs[name].fill(buffers.inputs[name], values[0, ...])
        fill(buffers, {}, [poison])
        self.latest = trial, 0, None
        yield self._progress(trial.check)
        for finding in (*changed_inputs(fold, trial, buffers.inputs), *judge_fences(buffers.fences)):
            self._record([finding.on(trial.input_kind)], trial, 0, None)

    def _judge(self, trial: Launches, outputs: Outputs, unwritten: Outputs) -> None:
        self._judged[trial.check] = None
        found = self._outputs.judge(trial.solved, outputs[0], unwritten[0])
        self._in_tile += [each for each in found if isinstance(each, TileFinding)]

    def _progress(self, upcoming: Check | None, waiting: int = 0) -> Progress:
        how = how_checked(self._fixture.fold, self._shortened) if self._judged else ""
        return replace(super()._progress(upcoming, waiting), sampled=how)
