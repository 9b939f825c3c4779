"""The oracle's worker: fills the buffers before a launch, and judges them after it."""

import functools

import numpy as np

from opmatrix.api.discovery import load
from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.arrays import POISON
from opmatrix.checks import Check, Finding
from opmatrix.matrix.model import Workload
from opmatrix.oracle.judge import judge_fences, judge_inputs, judge_output
from opmatrix.oracle.trials import Trial, make_trial
from opmatrix.run.buffers import Buffers
from opmatrix.run.job import Job

__all__ = ["judge", "load", "prepare"]


class _Bench:
    """One workload's buffers and trials, which all its targets share."""

    def __init__(self, workload: Workload, seed: int, memory: int) -> None:
        self.params: Params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
        self.buffers = Buffers(memory, self.params)
        self._arguments = self.params, workload.id, seed
        self._trials: dict[Check, Trial] = {}

    def trial(self, check: Check) -> Trial:
        if check not in self._trials:
            self._trials[check] = make_trial(check, *self._arguments)
        return self._trials[check]


_bench = functools.lru_cache(maxsize=1)(_Bench)


def prepare(job: Job, check: Check) -> None:
    bench = _bench(job.workload, job.seed, job.memory)
    for name, values in bench.trial(check).inputs.items():
        bench.buffers.inputs[name][...] = values
    bench.buffers.output.reshape(-1).view(np.uint8).fill(POISON)
    for fence in bench.buffers.fences:
        fence.memory.fill(fence.filling)


def judge(job: Job, check: Check) -> list[Finding]:
    bench = _bench(job.workload, job.seed, job.memory)
    trial, buffers = bench.trial(check), bench.buffers
    wrong = judge_output(trial, buffers.output, bench.params.output().axes, job.implementation.inexact)
    return [
        *filter(None, [wrong]),
        *judge_inputs(trial, buffers.inputs, bench.params.inputs()),
        *judge_fences(buffers.fences),
    ]
