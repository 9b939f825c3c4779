"""Compares what a kernel left behind with what it should have."""

from collections.abc import Mapping, Sequence

import numpy as np

from opmatrix.api.signature import Tensor
from opmatrix.arrays import POISON, Array, Fence, bits
from opmatrix.checks import Check, Finding
from opmatrix.oracle.trials import Trial

_MOST_RUNS_SHOWN = 5


def judge_output(trial: Trial, output: Array, axes: str = "", inexact: float = 0.0) -> Finding | None:
    bound = trial.bound(inexact)
    with np.errstate(all="ignore"):
        got = output.astype(np.float64)
        error = np.abs(got - trial.expected)
        wrong = ~(error <= bound)  # so that a NaN is wrong
        if not wrong.any():
            return None
        badness = error if trial.magnitude is None else error / bound
    worst = np.unravel_index(np.argmax(np.where(wrong, badness, -1)), wrong.shape)  # a NaN is the worst
    summary = f"{_count(wrong)} wrong"
    if unwritten := np.count_nonzero(bits(output) == int.from_bytes(bytes([POISON] * output.itemsize))):
        summary += f"; {unwritten:,} were never written, or came from outside a buffer"
    return Finding(
        trial.check,
        summary,
        (
            f"where: {_where(wrong, axes)}",
            f"worst: {_index(worst)} is {got[worst]:.9g}, expected {trial.expected[worst]:.9g}: "
            f"off by {error[worst]:.3g} against a bound of {np.broadcast_to(bound, wrong.shape)[worst]:.3g}",
        ),
    )


def judge_inputs(trial: Trial, after: Mapping[str, Array], tensors: Mapping[str, Tensor]) -> list[Finding]:
    findings = []
    for name, before in trial.inputs.items():
        changed = bits(after[name]) != bits(before)
        if changed.any():
            first = np.unravel_index(np.argmax(changed), changed.shape)
            was, now = float(before[first]), float(after[name][first])
            details = (
                f"where: {_where(changed, tensors[name].axes)}",
                f"first: {_index(first)} was {was:.9g} and is {now:.9g}",
            )
            findings.append(
                Finding(Check.INPUTS, f"the kernel wrote to {name}: {_count(changed)} changed", details)
            )
    return findings


def judge_fences(fences: Sequence[Fence]) -> list[Finding]:
    return [
        Finding(Check.BOUNDS, f"the kernel wrote {count:,} bytes {fence.place}")
        for fence in fences
        if (count := np.count_nonzero(fence.memory != fence.filling))
    ]


def _count(mask: Array) -> str:
    return f"{np.count_nonzero(mask):,} of {mask.size:,} elements ({100 * mask.mean():.3g}%)"


def _index(index: tuple[np.intp, ...]) -> str:
    return f"[{', '.join(map(str, index))}]"


def _where(mask: Array, axes: str) -> str:
    """The indices along each axis at which anything is wrong: a tail or a border shows at once."""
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
