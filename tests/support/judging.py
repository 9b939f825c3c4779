"""Holds a NumPy kernel to the oracle in this process, without workers or fences."""

import functools

import numpy as np

from opmatrix.api.applicable import checks_of
from opmatrix.base.project import bundled
from opmatrix.oracle.judge import judge_output
from opmatrix.oracle.trials import make_trials
from opmatrix.planning.fast import select_fast
from workspace import expand_file


def checks(params):
    return checks_of(params.arithmetic(), params.inputs(), params.output())


def launches(trial):
    return [[array[launch, ...] for array in trial.inputs.values()] for launch in range(trial.launches)]


def judge(trial, kernel, params, known=()):
    with np.errstate(all="ignore"):
        outputs = np.stack([kernel(params, *inputs) for inputs in launches(trial)])
    return list(judge_output(trial, outputs, params, known))


def findings(kernel, params, only=None, seed=0, inexact=0.0, known=()):
    """Lazily, so that a test can stop at the first."""
    for check in [only] if only else checks(params):
        for trial in make_trials(check, params, params.label(), seed, inexact):
            yield from judge(trial, kernel, params, known)


@functools.cache
def fast_workloads(matrix):
    """Those of a bundled matrix, the cheapest first."""
    expansion, params = expand_file(bundled("matrices") / f"{matrix}.yaml")
    chosen = {case.workload for case in select_fast(expansion.cases, lambda case: True)}
    return [(each.op, params[each.id]) for each in sorted(chosen, key=lambda each: (each.products, each.id))]
