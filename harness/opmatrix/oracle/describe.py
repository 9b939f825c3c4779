"""Describes a set of wrong elements, in words and as fields."""

from collections.abc import Mapping, Sequence

import numpy as np

from opmatrix.api.arrays import POISON, Array, bits, dtype_of, holds
from opmatrix.api.signature import Tensor
from opmatrix.base.checks import Finding
from opmatrix.base.symptom import WRONG, Symptom
from opmatrix.oracle.folding.tile import Tile, TileFinding, frame_of
from opmatrix.oracle.folding.tiling import part_of
from opmatrix.oracle.projection import picture_of
from opmatrix.oracle.trial import Trial, ulp

_MOST_RUNS_SHOWN = 5
_LARGEST_SIZE = 1e300
"""Reported errors are capped at this, because JSON has no infinity."""


def finding_of(
    trial: Trial, outputs: Array, wrong: Array, unwritten: Array, tensors: Mapping[str, Tensor], fault: str
) -> tuple[Finding, int]:
    """Return the finding for wrong elements of one kind of fault, and its worst launch.

    `tensors` are the operator's outputs. If there are several, the finding names the trial's.
    """
    axes, named = tensors[trial.output].axes, f"output {trial.output}: " * (len(tensors) > 1)
    low, high = trial.limits
    got, expected = _compared(trial, outputs)
    distance = _distance(got, expected)
    badness = distance / np.where(trial.error > 0, np.maximum(trial.error, high - low), 1)
    worst = launch, *index = argmax(np.where(wrong, badness, -1))  # a NaN is the worst
    never_written = int(np.count_nonzero(unwritten[launch]))
    summary = named + summary_of(counted(wrong[launch]), fault, trial.theme, never_written)
    place = [start + each for start, each in zip(frame_of(trial)[1], index, strict=True)]
    comparison, against = f"worst: {place} is {number(got[worst])}, expected {number(expected[worst])}", ""
    if 0 < distance[worst] < np.inf:
        bound = abs((low if got[worst] < low[worst] else high)[worst] - expected[worst])
        against = f"{comparison}: off by {distance[worst]:.3g} against a bound of {bound:.3g}"
        comparison = against if bound else f"{comparison}: off by {distance[worst]:.3g}"
        if not trial.dtype.integer:
            step = ulp(np.asarray(expected[worst]), trial.dtype)
            comparison += (
                f" ({_ulps(distance[worst] / step)}{f' against {bound / step:.3g}' if bound else ''})"
            )
    details = [f"where: {places(wrong[launch], axes)}", comparison]
    if trial.elementwise:
        details.append(f"from: {_operands(trial, launch, tuple(index))}")
    if trial.dtype.has_nan and (holds(outputs, POISON) & ~unwritten)[worst]:
        details.append(
            "every bit of that NaN is set, as in a fence or a fresh output, which it may come from"
        )
    if trial.launches > 1:
        details.append(f"in all {trial.launches} launches: {counted(wrong)}")
    theme = named + (trial.theme if fault == WRONG else f"{trial.theme} {fault}".strip())
    anywhere = np.asarray(wrong.any(0))
    symptom = Symptom(
        trial.check,
        summary,
        trial.input_kind,
        fault,
        int(np.count_nonzero(wrong)),
        _classes(trial, got[wrong & ~unwritten], bool(unwritten.any())),
        shape=anywhere.shape,
        span=tuple((int(it[0]), int(it[-1])) for it in (*_hits(anywhere), np.flatnonzero(anywhere))),
        **_sizes(trial, got, expected, wrong & ~unwritten),  # type: ignore[arg-type]
    )
    picture = picture_of(trial.output if named else "output", wrong[launch], axes)
    finding = Finding(trial.check, summary, tuple(details), theme, picture, None, symptom, against)
    if isinstance(trial, Tile):
        finding = TileFinding(
            **vars(finding), wrong=part_of(wrong[launch, ...], trial.source), unwritten=never_written
        )
    return finding, launch


def _compared(trial: Trial, outputs: Array) -> tuple[Array, Array]:
    """Return the outputs and the values to show as expected. Integers stay exact where the reference is."""
    if trial.expected.dtype.kind == "i":
        return trial.comparable(outputs).astype(np.int64), trial.expected
    low, high = trial.limits
    held = (low == high) & (trial.dtype.has_infinity | np.isfinite(low))
    expected = np.where(held, np.copysign(low, trial.expected), trial.expected)
    return trial.comparable(outputs).astype(np.float64), expected


def _distance(got: Array, expected: Array) -> Array:
    if got.dtype.kind != "i":
        return np.asarray(np.abs(got - expected))
    return np.asarray(np.maximum(got, expected) - np.minimum(got, expected)).view(np.uint64).astype(float)


def summary_of(amount: str, fault: str, theme: str, unwritten: int) -> str:
    summary = f"{amount} {fault}{theme and f' on {theme} inputs'}"
    return f"{summary}; {unwritten:,} were never written" if unwritten else summary


def largest_reference(trial: Trial) -> float:
    return float(np.abs(trial.expected).max(initial=0, where=np.isfinite(trial.expected)))


def _sizes(trial: Trial, got: Array, shown: Array, wrong: Array) -> dict[str, float]:
    if not (measured := wrong & np.isfinite(got) & np.isfinite(trial.expected)).any():
        return {}
    expected = np.where(np.isfinite(shown), shown, trial.expected)[measured]
    distance = _distance(got[measured], expected)
    ulps = distance / ulp(expected, trial.dtype)
    sizes = {
        "ulps": ulps.max(),
        "typical_ulps": np.median(ulps),
        "absolute": distance.max(),
        "of_largest": distance.max() and distance.max() / np.float64(largest_reference(trial)),
    }
    return {name: float(f"{min(size, _LARGEST_SIZE):.3g}") for name, size in sizes.items()}


def _classes(trial: Trial, values: Array, unwritten: bool) -> tuple[str, ...]:
    """Name the sorts of value among wrong outputs, in the words of a known failure's `output`."""
    lowest = values == trial.dtype.lowest
    masks = {
        "nan": np.isnan(values),
        "inf": values == np.inf,
        "-inf": values == -np.inf,
        "0": values == 0,
        "lowest": lowest & (not trial.dtype.integer),
        "finite": np.isfinite(values) & (values != 0) & (trial.dtype.integer | ~lowest),
    }
    return tuple(sorted([name for name, mask in masks.items() if mask.any()] + ["unwritten"] * unwritten))


def _ulps(count: float) -> str:
    return "1 ULP" if count == 1 else f"{count:,.0f} ULPs" if 100 <= count < 1e9 else f"{count:.3g} ULPs"


def counted(mask: Array) -> str:
    return share_of(int(np.count_nonzero(mask)), mask.size)


def share_of(count: int, size: int) -> str:
    return f"{count:,} of {size:,} elements ({100 * (count / size):.3g}%)"


def argmax(scores: Array) -> tuple[int, ...]:
    """Return the index of the first highest score."""
    return tuple(map(int, np.unravel_index(np.argmax(scores), scores.shape)))


def number(value: Array) -> str:
    if value.dtype == np.int64:
        return str(int(value))
    return f"{float(value):.{10 if float(value).is_integer() else 9}g}"


def _operands(trial: Trial, launch: int, index: tuple[int, ...]) -> str:
    """Describe one element's operands, with their bits, which tell one NaN from another."""
    words = []
    for name, array in trial.inputs.items():
        operand = np.asarray(np.broadcast_to(array[launch, ...], trial.expected.shape[1:])[index])
        words.append(
            f"{name} = {number(operand)} (0x{int(bits(operand)):0{dtype_of(array.dtype).bits // 4}X})"
        )
    return ", ".join(words)


def _hits(mask: Array) -> list[Array]:
    """Return for each axis the indices at which anything is marked."""
    axes = range(mask.ndim)
    return [np.flatnonzero(mask.any(tuple(other for other in axes if other != axis))) for axis in axes]


def runs_of(mask: Array) -> list[Array]:
    """Return for each axis the runs of indices at which anything is marked, as rows of a first and a last."""
    gaps = [(hit, np.diff(hit) > 1) for hit in _hits(mask)]
    return [np.stack([hit[np.append(True, gap)], hit[np.append(gap, True)]], 1) for hit, gap in gaps]


def places(mask: Array, axes: str) -> str:
    return listed(runs_of(mask), mask.shape, axes)


def listed(runs: Sequence[Array], shape: tuple[int, ...], axes: str) -> str:
    """List the indices on each axis at which anything is wrong, so that a tail or a border stands out."""
    parts = []
    for axis, (extent, own) in enumerate(zip(shape, runs, strict=True)):
        shown = [*own[:_MOST_RUNS_SHOWN], *own[_MOST_RUNS_SHOWN:][-1:]]
        words = [f"{first}" if first == last else f"{first}..{last}" for first, last in shown]
        if len(words) > _MOST_RUNS_SHOWN:
            words[_MOST_RUNS_SHOWN - 1 : -1] = ["..."]
        indices = "all" if own[0, 1] - own[0, 0] + 1 == extent else ", ".join(words)
        parts.append(f"{axes[axis] if axes else f'axis {axis}'}: {indices} of {extent}")
    return "; ".join(parts) or "the only element"
