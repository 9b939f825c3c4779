"""Measures what the checks can detect: alters the inputs as bugs do, and sees if the result would fail."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.oracle.derived.domain import Domain
from opmatrix.oracle.derived.reference import Launch, expected_of
from opmatrix.oracle.trial import Trial, rounded

FIRST, LAST, SHIFTED, SWAPPED = "first", "last", "shifted", "swapped"
_NARROW = 2.0**-10


@dataclass(frozen=True)
class Perturbation:
    """One way to misread an input: lose an end of an axis, read it one place on, or swap two axes."""

    input: str
    kind: str
    axes: tuple[int, ...]

    def __str__(self) -> str:
        """Return what the checks would miss, as the subject of a sentence."""
        if self.kind == SWAPPED:
            return f"swapping {self.input}'s axes {self.axes[0]} and {self.axes[1]}"
        if self.kind == SHIFTED:
            return f"reading {self.input}'s axis {self.axes[0]} one place too far"
        return f"the {self.kind} element of {self.input}'s axis {self.axes[0]}"

    @property
    def part(self) -> tuple[Any, ...]:
        """The index of the elements that are lost."""
        return *[slice(None)] * self.axes[0], -1 if self.kind == LAST else 0

    def variants(self, values: Array, domain: Domain) -> Iterator[Array]:
        """Yield each form of the altered input. The checks must detect all of them.

        A lost end is replaced by its neighbour, as when a maximum loses it, and by zero, as when a sum does.
        """
        axis = self.axes[0]
        if self.kind == SWAPPED:
            yield values.swapaxes(*self.axes)
        elif self.kind == SHIFTED:
            yield values.take(np.arange(1, values.shape[axis] + 1), axis, mode="clip")
        else:
            neighbour = values.take(-2 if self.kind == LAST else 1, axis)
            for filling in [neighbour, *[0] * domain.is_free]:
                changed = values.copy()
                changed[self.part] = filling
                yield changed


def perturbations(domain: Domain, longest_only: bool) -> Iterator[Perturbation]:
    axes = [axis for axis, extent in enumerate(domain.shape) if extent > 1 and domain.low < domain.high]
    if longest_only:
        longest = sorted(axes, key=domain.shape.__getitem__)[-1:]
        yield from (Perturbation(domain.name, LAST, (axis,)) for axis in longest)
        return
    for axis, kind in itertools.product(axes, (FIRST, LAST, SHIFTED)):
        yield Perturbation(domain.name, kind, (axis,))
    for pair in itertools.combinations(axes, 2):
        if domain.shape[pair[0]] == domain.shape[pair[1]]:
            yield Perturbation(domain.name, SWAPPED, pair)


class Power:
    """Keeps track of the perturbations that no launch has shown yet."""

    def __init__(self, params: Params, domains: Sequence[Domain], longest_only: bool) -> None:
        self._params = params
        self.domains = {each.name: each for each in domains}
        self.tried = [it for each in domains for it in perturbations(each, longest_only)]
        self.unseen = list(self.tried)
        self.effective: set[Perturbation] = set()
        """The perturbations that have changed a result, though perhaps by less than its bound."""

    def observe(self, trial: Trial) -> bool:
        """Try the unseen perturbations on the trial's first launch, and return whether it shows any."""
        if not (before := len(self.unseen)):
            return False
        alone = trial.only(0) if trial.launches > 1 else trial
        launch = {name: each[0, ...] for name, each in alone.inputs.items()}
        self.unseen = [each for each in self.unseen if not self._shows(each, launch, alone)]
        return len(self.unseen) < before

    def changes(self, perturbation: Perturbation, launch: Launch) -> bool:
        """Whether a perturbation changes any result. That is cheaper to find out than the launch's bound."""
        expected = self._expected(launch)
        return all(_differ(expected, each) for each in self._results(perturbation, launch))

    def _shows(self, perturbation: Perturbation, launch: Launch, trial: Trial) -> bool:
        trials, shows = trial.of_each_output, True
        for results in self._results(perturbation, launch):
            if not _differ([each.expected[0, ...] for each in trials], results):
                return False
            shows &= not all(
                each.passes(rounded(result[None].astype(each.expected.dtype), each.dtype)).all()
                for each, result in zip(trials, results, strict=True)
            )
        self.effective.add(perturbation)
        return shows

    def _results(self, perturbation: Perturbation, launch: Launch) -> Iterator[list[Array]]:
        name = perturbation.input
        for changed in perturbation.variants(launch[name], self.domains[name]):
            yield self._expected({**launch, name: changed})

    def _expected(self, launch: Launch) -> list[Array]:
        try:
            return expected_of(self._params, launch)
        except Exception:  # a change may break a rule that the operator's own inputs keep
            return []


def _differ(ones: Sequence[Array], others: Sequence[Array]) -> bool:
    """Whether any two results differ by more than float64's own rounding."""
    for one, other in zip(ones, others, strict=False):
        if np.count_nonzero(unequal := one != other):
            a, b = (np.asarray(each[unequal], np.float64) for each in (one, other))
            close = (np.abs(a - b) <= 2**-40 * np.abs(b)) & np.isfinite(b)
            if not (close | np.isnan(a) & np.isnan(b)).all():
                return True
    return False


class Constancy:
    """Finds out whether one fixed array would pass as an output on all the launches."""

    def __init__(self) -> None:
        self._low: Any = -np.inf
        self._high: Any = np.inf
        self._needs_nan: Any = False
        self._needs_number: Any = False
        self._least: Any = np.inf
        self._most: Any = -np.inf
        self.passes = True

    def observe(self, trial: Trial) -> None:
        if not self.passes:  # further trials only ask for more
            return
        judged, (low, high) = trial.error != np.inf, (each.astype(np.float64) for each in trial.limits)
        numbers = judged & ~np.isnan(low)
        self._low = np.maximum(self._low, low.max(0, initial=-np.inf, where=numbers))
        self._high = np.minimum(self._high, high.min(0, initial=np.inf, where=numbers))
        self._needs_nan |= (judged & ~numbers).any(0)
        self._needs_number |= numbers.any(0)
        results = trial.expected.astype(np.float64)
        self._least, self._most = np.fmin(self._least, results.min(0)), np.fmax(self._most, results.max(0))
        needs_both = np.logical_and(self._needs_nan, self._needs_number)
        self.passes = bool(np.all((self._low <= self._high) & ~needs_both))

    @property
    def is_right(self) -> bool:
        """Whether the reference itself is constant, and the checks hold a kernel close to it."""
        width = _NARROW * np.maximum(np.abs(self._most), 1)
        return bool(np.all((self._most - self._least <= width) & (self._high - self._low <= 16 * width)))
