"""Makes a check's trials, by calling the module for the operator's kind of arithmetic."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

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
from opmatrix.oracle.passed import PassedOutputs
from opmatrix.oracle.trial import Draft, Trial


def make_drafts(
    check: Check, params: Params, workload: str, seed: int, inexact: float, passed: PassedOutputs
) -> Iterator[Draft]:
    """Yield a check's trials as drafts. Every target and machine gets the same ones.

    Each is solved at once, so that a broken reference is reported before any launch. If the reference neither
    drops nor adds a launch, the inputs follow from the seed alone, and the check is added to `passed`. A
    later run finds it there, calls it proven, and solves a trial only when an output needs it.
    """
    make = TrialMaker(check, params, generator_for(seed, workload, check), inexact)
    proven = check in passed
    trials, judges = _by_kind(make, proven), proven or check is not Check.RANDOM
    for number, made in enumerate(iter(lambda: _quietly_next(trials), None)):
        draft = made if isinstance(made, Draft) else make.draft(made.theme, made.inputs, partial(_same, made))
        draft = replace(draft, name=f"{check} {number}" if make.as_drawn else "")
        if not proven:
            trial = draft.solved
            judges = judges or bool((np.isfinite(trial.expected) & np.isfinite(trial.error)).any())
        yield draft
    if not judges:
        raise ValueError("no random input has a finite reference and bound, so any kernel might pass")
    if make.as_drawn:
        passed.add(check)


def _same(trial: Trial) -> Trial:
    return trial


def untouched_trials(
    numerics: Numerics, params: Params, workload: str, seed: int, inexact: float = 0.0
) -> Iterator[Trial]:
    """Yield extra trials whose results these numerics can't change, and which therefore stay strict."""
    make = TrialMaker(Check.EXACT, params, generator_for(seed, workload, "untouched"), inexact)
    trials = untouched.trials(make, numerics)
    while trial := _quietly_next(trials):
        yield trial.solved


def generator_for(seed: int, workload: str, purpose: str) -> np.random.Generator:
    name = f"{seed} {workload} {purpose}"
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))


@np.errstate(all="ignore")
def _quietly_next(trials: Iterator[Trial | Draft]) -> Trial | Draft | None:
    return next(trials, None)


def _by_kind(make: TrialMaker, proven: bool) -> Iterator[Trial | Draft]:
    if isinstance(arithmetic := make.params.arithmetic(), Derived):
        return derived.drafts(make) if proven and make.check is not Check.EXACT else derived.trials(make)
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
