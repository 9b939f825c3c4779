"""Makes a check's trials, by calling the module for the operator's kind of arithmetic."""

import hashlib
from collections.abc import Iterator

import numpy as np

from opmatrix.api.arithmetic import Derived, Elementwise, Normalization, Selection, SumOfProducts
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.base.checks import Check
from opmatrix.base.numerics import Numerics
from opmatrix.oracle import (
    elementwise,
    empty,
    integers,
    normalization,
    selection,
    sums,
    sums_special,
    untouched,
)
from opmatrix.oracle.derived import trials as derived
from opmatrix.oracle.maker import TrialMaker
from opmatrix.oracle.trial import Trial


def make_trials(
    check: Check, params: Params, workload: str, seed: int, inexact: float = 0.0, proven: bool = False
) -> Iterator[Trial]:
    """Yield the trials. They depend on these arguments alone, so every target and machine gets the same.

    Each reference is computed at once, so that a broken one is reported before any launch. If the trials are
    `proven` by an earlier run, deferred references stay deferred.
    """
    trials = _by_kind(TrialMaker(check, params, generator_for(seed, workload, check), inexact, name=check))
    judges = proven or check is not Check.RANDOM
    while trial := _quietly_next(trials):
        if not proven:
            expected, error = trial.expected, trial.error
            judges = judges or bool((np.isfinite(expected) & np.isfinite(error)).any())
        yield trial
    if not judges:
        raise ValueError("no random input has a finite reference and bound, so any kernel might pass")


def untouched_trials(
    numerics: Numerics, params: Params, workload: str, seed: int, inexact: float = 0.0
) -> Iterator[Trial]:
    """Yield extra trials whose results these numerics can't change, and which therefore stay strict."""
    make = TrialMaker(Check.EXACT, params, generator_for(seed, workload, "untouched"), inexact)
    trials = untouched.trials(make, numerics)
    while trial := _quietly_next(trials):
        yield trial


def generator_for(seed: int, workload: str, purpose: str) -> np.random.Generator:
    name = f"{seed} {workload} {purpose}"
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))


@np.errstate(all="ignore")
def _quietly_next(trials: Iterator[Trial]) -> Trial | None:
    return next(trials, None)


def _by_kind(make: TrialMaker) -> Iterator[Trial]:
    if isinstance(arithmetic := make.params.arithmetic(), Derived):
        return derived.trials(make)
    if not all(tensor.size for tensor in (*make.tensors.values(), make.output)):
        return empty.trials(make)
    match arithmetic:
        case SumOfProducts() if DTYPES[make.output.dtype].integer:
            return integers.trials(make, arithmetic)
        case SumOfProducts() if make.check is Check.SPECIAL:
            return sums_special.trials(make, arithmetic)
        case SumOfProducts():
            return sums.trials(make, arithmetic)
        case Elementwise():
            return elementwise.trials(make, arithmetic)
        case Selection():
            return selection.trials(make, arithmetic)
        case Normalization():
            return normalization.trials(make, arithmetic)
