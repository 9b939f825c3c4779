"""Compares a kernel's outputs, inputs and fences with what they should hold after a launch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from opmatrix.api.arrays import POISON, Array, Fence, bits, holds
from opmatrix.api.params import Params
from opmatrix.api.signature import Tensor
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.oracle.allowance import Inapplicable, allowed
from opmatrix.oracle.conversion import converted
from opmatrix.oracle.projection import picture_of
from opmatrix.oracle.trial import Trial

_MOST_RUNS_SHOWN = 5
_WRONG = "wrong"


@np.errstate(all="ignore")
def judge_output(
    trial: Trial,
    outputs: Array,
    params: Params,
    known: Sequence[KnownFailure] = (),
    unwritten: Array | None = None,
) -> dict[Finding, int]:
    """Compare the outputs of all the trial's launches. Each finding comes with its worst launch.

    The wrong elements that a known failure's `within` allows form findings of their own, so that no other
    element can hide behind them. `unwritten` marks the elements that the kernel left alone: they are wrong
    whatever the reference is, and no `within` allows them.
    """
    got = converted(outputs, trial.limits[0].dtype)
    unwritten = np.zeros(got.shape, bool) if unwritten is None else unwritten
    wrong = ~trial.passes(got) | unwritten
    if not wrong.any():
        return {}
    axes, findings, unexcused, notes = params.output().axes, {}, wrong.copy(), []

    def described(elements: Array) -> Iterator[tuple[Array, Finding, int]]:
        for fault, mask in _by_fault(trial, got, elements).items():
            yield mask, *_described(trial, outputs, mask, mask & unwritten, axes, fault)

    for entry in known:
        if not entry.within or entry.check is not trial.check:
            continue
        try:
            own = np.any([allowed(each, params, trial, got, wrong & ~unwritten) for each in entry.within], 0)
        except Inapplicable as error:
            notes.append(f"the 'within' at {entry.where} can't apply: {error}")
            continue
        for mask, finding, launch in described(own):
            if entry.matches(finding):
                theme = f"{finding.theme} as {entry.where} expects"
                findings[replace(finding, theme=theme, excuse=entry)] = launch
                unexcused &= ~mask
    for _, finding, launch in described(unexcused):
        findings[replace(finding, details=(*finding.details, *notes))] = launch
    return findings


def _by_fault(trial: Trial, got: Array, wrong: Array) -> dict[str, Array]:
    """Split wrong elements by their reference, so that a `match` can name a lost NaN and nothing else."""
    low, _ = trial.limits
    finite = wrong & np.isfinite(trial.expected)
    flushed = (got[finite] == 0) & (low[finite] != 0) & (np.abs(low[finite]) < 2.0**trial.dtype.min_exponent)
    faults = {
        "flushed to zero" if flushed.all() else _WRONG: finite,
        "should be infinite": wrong & np.isinf(trial.expected),
        "should be NaN": wrong & np.isnan(trial.expected),
    }
    return {fault: mask for fault, mask in faults.items() if mask.any()}


def _described(
    trial: Trial, outputs: Array, wrong: Array, unwritten: Array, axes: str, fault: str
) -> tuple[Finding, int]:
    low, high = trial.limits
    got = outputs.astype(np.float64)
    expected = np.where(low == high, np.copysign(low, trial.expected), trial.expected)
    distance = np.abs(got - expected)
    badness = distance / np.where(trial.error > 0, np.maximum(trial.error, high - low), 1)
    worst = launch, *index = _argmax(np.where(wrong, badness, -1))  # a NaN is the worst
    summary = f"{_count(wrong[launch])} {fault}{trial.theme and f' on {trial.theme} inputs'}"
    if unwritten[launch].any():
        summary += f"; {np.count_nonzero(unwritten[launch]):,} were never written"
    comparison = f"worst: {index} is {_number(got[worst])}, expected {_number(expected[worst])}"
    if 0 < distance[worst] < np.inf:
        limit = (low if got[worst] < low[worst] else high)[worst]
        comparison += f": off by {distance[worst]:.3g} against a bound of {abs(limit - expected[worst]):.3g}"
    details = [f"where: {_where(wrong[launch], axes)}", comparison]
    if trial.elementwise:
        details.append(f"from: {_operands(trial, launch, tuple(index))}")
    if not trial.dtype.integer and (holds(outputs, POISON) & ~unwritten)[worst]:
        details.append(
            "every bit of that NaN is set, as in a fence or a fresh output, which it may come from"
        )
    if trial.launches > 1:
        details.append(f"in all {trial.launches} launches: {_count(wrong)}")
    theme = trial.theme if fault == _WRONG else f"{trial.theme} {fault}".strip()
    picture = picture_of("output", wrong[launch], axes)
    return Finding(trial.check, summary, tuple(details), theme, picture), launch


def judge_inputs(
    before: Mapping[str, Array], after: Mapping[str, Array], tensors: Mapping[str, Tensor]
) -> list[Finding]:
    findings = []
    for name in before:
        changed = bits(after[name]) != bits(before[name])
        if changed.any():
            first = _argmax(changed)
            was, now = _number(before[name][first]), _number(after[name][first])
            details = (
                f"where: {_where(changed, tensors[name].axes)}",
                f"first: {list(first)} was {was} and is {now}",
            )
            summary = f"the kernel wrote to {name}: {_count(changed)} changed"
            picture = picture_of(name, changed, tensors[name].axes)
            findings.append(Finding(Check.INPUTS, summary, details, name, picture))
    return findings


def judge_fences(fences: Sequence[Fence]) -> list[Finding]:
    return [
        Finding(Check.BOUNDS, f"the kernel wrote {count:,} bytes {fence.place}", theme=fence.place)
        for fence in fences
        if (count := np.count_nonzero(fence.memory != fence.filling))
    ]


def _count(mask: Array) -> str:
    return f"{np.count_nonzero(mask):,} of {mask.size:,} elements ({100 * mask.mean():.3g}%)"


def _argmax(scores: Array) -> tuple[int, ...]:
    """Return the index of the first highest score."""
    return tuple(map(int, np.unravel_index(np.argmax(scores), scores.shape)))


def _number(value: Array) -> str:
    return f"{float(value):.{10 if float(value).is_integer() else 9}g}"


def _operands(trial: Trial, launch: int, index: tuple[int, ...]) -> str:
    """Describe one element's operands, with their bits, which tell one NaN from another."""
    words = []
    for name, array in trial.inputs.items():
        operand = np.asarray(np.broadcast_to(array[launch, ...], trial.expected.shape[1:])[index])
        words.append(f"{name} = {_number(operand)} (0x{int(bits(operand)):0{2 * array.itemsize}X})")
    return ", ".join(words)


def _where(mask: Array, axes: str) -> str:
    """List the indices on each axis at which anything is wrong, so that a tail or a border stands out."""
    parts = []
    for axis, extent in enumerate(mask.shape):
        hit = np.flatnonzero(mask.any(tuple(other for other in range(mask.ndim) if other != axis)))
        runs = np.split(hit, np.flatnonzero(np.diff(hit) > 1) + 1)
        words = [f"{run[0]}" if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in runs]
        if len(words) > _MOST_RUNS_SHOWN:
            words[_MOST_RUNS_SHOWN - 1 : -1] = ["..."]
        indices = "all" if len(hit) == extent else ", ".join(words)
        parts.append(f"{axes[axis] if axes else f'axis {axis}'}: {indices} of {extent}")
    return "; ".join(parts) or "the only element"
