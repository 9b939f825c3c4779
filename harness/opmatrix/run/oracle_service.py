"""The oracle's worker: fills the buffers before each launch, and judges them after it."""

import ctypes
import functools
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import numpy as np

from opmatrix.api.discovery import load
from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.arrays import POISON, Array
from opmatrix.buffers import Buffers
from opmatrix.checks import Check, Finding
from opmatrix.matrix.model import Workload
from opmatrix.oracle.evidence import save_launch
from opmatrix.oracle.judge import judge_fences, judge_inputs, judge_output
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.trials import make_trials
from opmatrix.run.job import Job, Progress

__all__ = ["advance", "begin", "load", "save"]

_LEAST_KEPT_BYTES = 2**28
_KEPT_BYTES_PER_ELEMENT = 16
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _reuse_freed_memory() -> None:
    """glibc returns each large array to the system, and the next one then faults on every page."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


_reuse_freed_memory()


class _Bench:
    """One workload's buffers and trials, which all its targets share."""

    def __init__(self, workload: Workload, seed: int, memory: int) -> None:
        self.params: Params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
        self.buffers = Buffers(memory, self.params, guarded=False)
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


_bench = functools.lru_cache(maxsize=1)(_Bench)


class _Examination:
    """One case's way through its launches."""

    def __init__(self, job: Job) -> None:
        self._bench = _bench(job.workload, job.seed, job.memory)
        self._findings: dict[tuple[Check, str], Finding] = {}
        self._judged: list[Check] = []
        self.evidence: dict[Finding, tuple[Trial, int, Array]] = {}
        self.latest: tuple[Trial, int, None]
        self._saving = job.saving
        self.steps = self._steps(job)

    def _steps(self, job: Job) -> Generator[Progress, None, None]:
        for check in job.checks:
            if {Check.EXACT, Check.RANDOM} <= {failed for failed, _ in self._findings}:
                break  # a kernel that is wrong on plain numbers would fail the rest by the same fault
            trial = None
            for trial in self._bench.trials(check, job.implementation.inexact):
                yield from self._launches(trial)
            self._judged += [check] if trial else []
        yield self._progress(None)

    def _launches(self, trial: Trial) -> Iterator[Progress]:
        params, buffers = self._bench.params, self._bench.buffers
        tensors = params.inputs()
        outputs = np.empty(trial.expected.shape, buffers.output.dtype)
        for launch in range(trial.launches):
            inputs = {name: values[launch, ...] for name, values in trial.inputs.items()}
            for name, values in inputs.items():
                buffers.inputs[name][...] = values
            buffers.output.reshape(-1).view(np.uint8).fill(POISON)
            for fence in buffers.fences:
                fence.memory.fill(fence.filling)
            self.latest = trial, launch, None
            yield self._progress(trial.check)
            outputs[launch] = buffers.output
            found = [*judge_inputs(inputs, buffers.inputs, tensors), *judge_fences(buffers.fences)]
            self._record(found, trial, launch, outputs)
        for finding, launch in judge_output(trial, outputs, params.output().axes).items():
            self._record([finding], trial, launch, outputs)

    def _record(self, findings: Sequence[Finding], trial: Trial, launch: int, outputs: Array) -> None:
        """An input that is overwritten in every launch is one fault."""
        for finding in findings:
            if self._findings.setdefault((finding.check, finding.theme), finding) is finding and self._saving:
                self.evidence[finding] = trial, launch, outputs[launch]

    def _progress(self, upcoming: Check | None) -> Progress:
        return Progress(upcoming, tuple(self._findings.values()), tuple(self._judged))


_current: list[_Examination] = []


def begin(job: Job) -> Progress:
    """Fill the buffers for the first launch."""
    if _current:
        _current.pop().steps.close()  # it refers to its owner, so the last trials would await the collector
    _current.append(_Examination(job))
    return advance()


def advance() -> Progress:
    """Judge the launch that has ended, and fill the buffers for the next."""
    return next(_current[0].steps)


def save(finding: Finding, path: Path) -> str:
    """Write the launch behind one of the last case's findings, and say where. A crash's never ended."""
    examination = _current[0]
    try:
        save_launch(path, *examination.evidence.get(finding, examination.latest))
    except OSError as error:
        return f"can't write {path}: {error.strerror}"
    return str(path)
