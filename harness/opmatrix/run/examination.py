"""Takes a workload's trials to the buffers, and what the kernel leaves there to the judge."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence

import numpy as np

from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.arrays import POISON, Array
from opmatrix.buffers import Buffers
from opmatrix.checks import Check, Finding
from opmatrix.matrix.model import Workload
from opmatrix.oracle.judge import judge_fences, judge_inputs, judge_output
from opmatrix.oracle.maker import joined
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.trials import make_trials
from opmatrix.run.backlog import Backlog
from opmatrix.run.job import Job, Progress

_LEAST_KEPT_BYTES = 2**28
_KEPT_BYTES_PER_ELEMENT = 16
_PLAIN = {Check.EXACT, Check.RANDOM}


class Bench:
    """One workload's buffers and trials, which all its targets share."""

    def __init__(self, workload: Workload, seed: int, memory: int) -> None:
        self.params: Params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
        self.buffers = Buffers(memory, self.params, guarded=False)
        self.backlog = Backlog(self.buffers)
        self.tensors, self.axes = self.params.inputs(), self.params.output().axes
        self._arguments = self.params, workload.id, seed
        self._kept: dict[tuple[Check, float], list[Trial]] = {}
        self._room = max(_LEAST_KEPT_BYTES, _KEPT_BYTES_PER_ELEMENT * workload.elements)

    def trials(self, check: Check, inexact: float) -> Iterator[Trial]:
        """Those that don't fit in memory are made again for each target."""
        if (check, inexact) in self._kept:
            yield from self._kept[check, inexact]
            return
        made: list[Trial] = []
        for trial in make_trials(check, *self._arguments, inexact):
            self._room -= trial.nbytes
            made = [*made, trial] if self._room >= 0 else []
            yield trial
        if self._room >= 0:
            self._kept[check, inexact] = made


class Examination:
    """One case's way through its launches."""

    def __init__(self, job: Job, bench: Bench) -> None:
        self._bench = bench
        self._findings: dict[tuple[Check, str], Finding] = {}
        self._judged: dict[Check, None] = {}
        self.evidence: dict[Finding, tuple[Trial, int, Array]] = {}
        self.latest: tuple[Trial, int, None]
        self.abandoned = False
        self._saving = job.saving
        self.steps = self._steps(job)

    def _steps(self, job: Job) -> Generator[Progress, None, None]:
        plain = [check for check in job.checks if check in _PLAIN]
        for checks in (plain, [check for check in job.checks if check not in _PLAIN]):
            if {failed for failed, _ in self._findings} >= _PLAIN:
                break  # a kernel that is wrong on plain numbers would fail the rest by the same fault
            trials = (
                each for check in checks for each in self._bench.trials(check, job.implementation.inexact)
            )
            for batch in _batches(trials, self._bench.backlog.room):
                yield from self._launches(batch)
        yield self._progress(None)

    def _launches(self, trials: Sequence[Trial]) -> Iterator[Progress]:
        buffers, backlog = self._bench.buffers, self._bench.backlog
        launches = [(trial, launch) for trial in trials for launch in range(trial.launches)]
        inputs = joined(*(trial.inputs for trial in trials)) if len(trials) > 1 else trials[0].inputs
        outputs = np.empty((len(launches), *buffers.output.shape), buffers.output.dtype)
        done = 0
        while done < len(launches):
            start, waiting = done, min(backlog.room, len(launches) - done - 1)
            _fill(buffers, {name: values[start, ...] for name, values in inputs.items()})
            backlog.put({name: values[start + 1 :] for name, values in inputs.items()}, waiting)
            self.latest = *launches[start], None
            yield self._progress(self.latest[0].check, waiting)
            if waiting:
                earlier = backlog.outputs(waiting)
                done += len(earlier)
                outputs[start:done] = earlier
                self.latest = *launches[done], None
            if not self.abandoned:
                outputs[done] = buffers.output
                self._inspect(*launches[done], outputs[done])
                done += 1
            for end, (trial, launch) in enumerate(launches[start:done], start + 1):
                if launch == trial.launches - 1:
                    self._judge(trial, outputs[end - trial.launches : end])
            if self.abandoned:
                yield self._progress(self.latest[0].check)

    def _inspect(self, trial: Trial, launch: int, output: Array) -> None:
        """The inputs and the fences, after the launch that the buffers hold."""
        buffers, given = self._bench.buffers, {name: each[launch, ...] for name, each in trial.inputs.items()}
        found = [*judge_inputs(given, buffers.inputs, self._bench.tensors), *judge_fences(buffers.fences)]
        self._record(found, trial, launch, output)

    def _judge(self, trial: Trial, outputs: Array) -> None:
        self._judged[trial.check] = None
        for finding, launch in judge_output(trial, outputs, self._bench.axes).items():
            self._record([finding], trial, launch, outputs[launch])

    def _record(self, findings: Sequence[Finding], trial: Trial, launch: int, output: Array) -> None:
        """An input that is overwritten in every launch is one fault."""
        for finding in findings:
            if self._findings.setdefault((finding.check, finding.theme), finding) is finding and self._saving:
                self.evidence[finding] = trial, launch, output

    def _progress(self, upcoming: Check | None, waiting: int = 0) -> Progress:
        judged = tuple(check for check in self._judged if check is not upcoming)
        return Progress(upcoming, tuple(self._findings.values()), judged, waiting)


def _batches(trials: Iterable[Trial], room: int) -> Iterator[list[Trial]]:
    """As many trials at a time as fill the backlog. Large ones come singly, since they take much memory."""
    batch: list[Trial] = []
    for trial in trials:
        batch.append(trial)
        if sum(each.launches for each in batch) > room:
            yield batch
            batch = []
    if batch:
        yield batch


def _fill(buffers: Buffers, inputs: Mapping[str, Array]) -> None:
    for name, values in inputs.items():
        buffers.inputs[name][...] = values
    buffers.output.reshape(-1).view(np.uint8).fill(POISON)
    for fence in buffers.fences:
        fence.memory.fill(fence.filling)
