"""Holds a NumPy kernel to the oracle in this process, without workers or fences."""

import functools

import numpy as np

from opmatrix.api.applicable import checks_of
from opmatrix.base.numerics import STRICT, combined
from opmatrix.base.project import bundled
from opmatrix.oracle.judge import OutputJudge
from opmatrix.oracle.passed import PassedOutputs
from opmatrix.oracle.trials import make_drafts, untouched_trials
from opmatrix.planning.fast import select_fast
from workspace import expand_file


def make_trials(check, params, workload, seed, inexact=0.0):
    return (each.solved for each in make_drafts(check, params, workload, seed, inexact, PassedOutputs()))


def checks(params):
    return checks_of(params.arithmetic(), params.inputs(), params.output())


def launches(trial):
    return [[array[launch, ...] for array in trial.inputs.values()] for launch in range(trial.launches)]


def judge(trial, kernel, params, known=(), numerics=STRICT):
    with np.errstate(all="ignore"):
        results = [kernel(params, *inputs) for inputs in launches(trial)]
    outputs = zip(*results, strict=True) if trial.siblings else [results]
    pairs = zip(trial.of_each_output, map(np.stack, outputs), strict=True)
    return [each for pair in pairs for each in OutputJudge(params, numerics, known).judge(*pair)]


def findings(kernel, params, only=None, seed=0, inexact=0.0, known=(), numerics=STRICT):
    """Lazily, so that a test can stop at the first."""
    for check in [only] if only else checks(params):
        for trial in make_trials(check, params, params.label(), seed, inexact):
            yield from judge(trial, kernel, params, known, numerics)
    loosened = combined(numerics, *(within for each in known for within in each.within))
    for trial in untouched_trials(loosened, params, params.label(), seed, inexact) if loosened else ():
        if only in {None, trial.check}:
            yield from judge(trial, kernel, params, known, numerics)


@functools.cache
def fast_workloads(matrix):
    """Those of a bundled matrix, the cheapest first."""
    expansion, params = expand_file(bundled("matrices") / f"{matrix}.yaml")
    chosen = {case.workload for case in select_fast(expansion.cases, lambda case: True)}
    return [(each.op, params[each.id]) for each in sorted(chosen, key=lambda each: (each.products, each.id))]
