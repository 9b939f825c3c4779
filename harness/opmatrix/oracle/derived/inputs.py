"""Makes the launches of the `random` check for an operator whose bound is derived from its reference."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES
from opmatrix.base.errors import InputError, unknown
from opmatrix.base.symptom import ORDINARY
from opmatrix.oracle import values
from opmatrix.oracle.derived.domain import Domain
from opmatrix.oracle.derived.reference import Launch, OwnLaunch, wide
from opmatrix.oracle.maker import TrialMaker

Themes = Iterator[tuple[str, Sequence[Launch]]]
SPIKED = "spiked"
_OUTPUTS_WANTED = 64
_MOST_ORDINARY, _MOST_THEMED = 16, 4
_LARGE_WORK = 2**21
"""A workload with more elements, its scratch included, gets only the themes that find misplaced elements."""
_FEW, _SEVERAL = 4, 32
"""A sparse input keeps between so many elements in each line along its longest axis."""
_BEYOND_EXP = 128
_SPIKE = 16
_LONG = 1024
_LEVEL, _LEVEL_LINES = 2.0**14, 8
_SAFE_INT8 = 63


def has_long_sums(make: TrialMaker) -> bool:
    """Whether the test of the error's spread may apply. Numbers with few digits don't round at random."""
    floats = [each for each in make.tensors.values() if not DTYPES[each.dtype].integer]
    return all(each.dtype == "float32" for each in floats) and any(each.size >= _LONG for each in floats)


def _longest_axis(shape: values.Shape) -> int:
    """Of several, return the last, along which operators most often work."""
    return len(shape) - 1 - shape[::-1].index(max(shape))


class Inputs:
    def __init__(self, make: TrialMaker) -> None:
        self._make, self._random = make, make.random
        self.domains = [Domain(name, tensor, make.random) for name, tensor in make.tensors.items()]
        self.free = [each for each in self.domains if each.is_free]
        work = make.params.scratch() + make.output.size + sum(each.size for each in make.tensors.values())
        self.is_large = work > _LARGE_WORK
        self._launches = make.launches(_OUTPUTS_WANTED) if make.output.size else 1

    def ordinary(self) -> dict[str, Array]:
        return {each.name: each.ordinary() for each in self.domains}

    def random(self) -> Themes:
        random = self._random
        count = max(self._launches, self._make.affordable(_MOST_THEMED) * has_long_sums(self._make))
        yield ORDINARY, [self.ordinary() for _ in range(min(count, _MOST_ORDINARY))]
        yield from self._of_the_operator()
        base = self.ordinary()
        for domain in (each for each in self.domains if each.has_zero and math.prod(each.shape) > _FEW):
            yield "sparse", [base | {domain.name: self._kept(domain, hand)} for hand in self.hands(domain)]
        yield "wide", self._themed(lambda shape: values.spread(shape, -2, 3, random))
        for domain in self.free[:1]:
            peaks = (self._noise(domain.shape) + _BEYOND_EXP * hand for hand in self.hands(domain))
            yield "peaked", [base | {domain.name: domain.stored(each)} for each in peaks]
        if self.is_large:
            return
        for domain in (each for each in self.free[:1] if max(each.shape, default=0) > _SEVERAL):
            ends = [(*[slice(None)] * _longest_axis(domain.shape), end) for end in (0, -1)]
            yield SPIKED, [base | {domain.name: self._highest_at(domain, end)} for end in ends]
        yield "small", [self._small(each) for each in self._themed(lambda shape: self._noise(shape) * 2**-8)]
        yield (
            "large",
            [self._large(each) for each in self._themed(lambda it: values.spread(it, 2, 7, random))],
        )
        halves = np.arange(-6, 7) / 2
        yield (
            "few-valued",
            [{it.name: it.of(halves) if it.is_free else self._near(it) for it in self.domains}],
        )
        if self.free:
            yield "offset", list(self._offsets(base))
        for domain in (it for it in self.free[:1] if math.prod(it.shape) >= _LONG and it.dtype.bits > 8):
            lines = math.prod(domain.shape) // max(domain.shape)
            count = self._make.affordable(-(-_LEVEL_LINES // lines))
            yield (
                "nearly-constant",
                [base | {domain.name: self._nearly_constant(domain)} for _ in range(count)],
            )

    def aimed_at(self, domain: Domain, index: tuple[Any, ...]) -> Iterator[Launch]:
        """Yield launches in which this part of an input is the greatest, the least, the largest or alone."""
        if domain.is_given:
            yield from (self.ordinary() for _ in range(_MOST_THEMED))
            return
        base, part = self.ordinary(), np.zeros(domain.shape, bool)
        part[index] = True
        own = wide(base[domain.name])
        choices = [np.where(part, domain.high, domain.low), np.where(part, domain.low, domain.high)]
        if domain.is_free:
            choices = [np.where(part, it * _SPIKE, own) for it in (own, -own, np.abs(own), -np.abs(own))]
        for each in [*choices, *[own * part] * domain.has_zero]:
            yield base | {domain.name: domain.stored(each)}

    def _of_the_operator(self) -> Themes:
        by_name = {each.name: each for each in self.domains}
        for theme, given in self._make.params.sample_inputs(self._random):
            if stray := given.keys() - by_name:
                raise InputError(f"sample_inputs() gave an {unknown('input', min(stray), list(by_name))}")
            own = {name: by_name[name].given(each, "sample_inputs()") for name, each in given.items()}
            whole = {name: own[name] if name in own else it.ordinary() for name, it in by_name.items()}
            yield theme, [OwnLaunch(whole)]

    def _noise(self, shape: values.Shape) -> Array:
        return values.ordinary(shape, self._random)

    def _themed(self, draw: Callable[[values.Shape], Array]) -> list[dict[str, Array]]:
        """Each launch has a twin of the other sign, so that a ReLU or a logarithm can't hide a fault."""
        launches = []
        for _ in range(-(-min(self._launches, _MOST_THEMED) // 2)):
            launches.append(launch := {each.name: each.themed(draw) for each in self.domains})
            if self._launches > 1 or len(self.domains) == 1:
                launches.append(launch | {it.name: it.stored(-wide(launch[it.name])) for it in self.free[:1]})
        return launches

    def _small(self, launch: dict[str, Array]) -> Launch:
        """Move bounded floats close to zero, and keep 8-bit integers too small to saturate in pairs."""
        for each in self.domains:
            if each.has_zero and not (each.is_free or each.dtype.integer):
                launch[each.name] = each.stored(
                    wide(launch[each.name]) * np.exp2(self._random.uniform(-40, -4, each.shape))
                )
            if each.dtype.name in {"int8", "uint8"} and not self._make.tensors[each.name].between:
                own = wide(launch[each.name])
                launch[each.name] = (
                    launch[each.name] if each.is_given else each.stored(np.fmod(own, _SAFE_INT8))
                )
        return launch

    def _large(self, launch: dict[str, Array]) -> Launch:
        """Let each float of at most 8 bits take any finite value, and make most of each mask true."""
        for each in (each for each in self.domains if not each.is_given):
            if each.is_free and each.dtype.bits <= 8:
                every = wide(values.every_value(each.dtype))
                launch[each.name] = each.of(every[np.isfinite(every)])
            elif each.dtype.name == "bool":
                launch[each.name] = each.of([0] + [1] * 15)
        return launch

    def _near(self, domain: Domain) -> Array:
        """Draw among a domain's ends and their neighbours, so that many values are repeated."""
        if domain.dtype.integer and not self._make.tensors[domain.name].between:
            return domain.of(range(-3, 4))
        return domain.of([domain.low, domain.low + domain.dtype.integer, domain.high])

    def hands(self, domain: Domain) -> list[Array]:
        """Return a mask for each sparse launch, which keeps a few positions along the longest axis.

        Every position is kept in some line of some launch, if a few launches are enough for that.
        """
        shape = domain.shape or (1,)
        length = max(shape)
        axis, lines = _longest_axis(shape), math.prod(shape) // length
        hands = max(length // min(max(length // lines, _FEW), _SEVERAL), min(length, 2))
        dealt = self._random.permutation(length) % hands
        dealt[-1] = dealt[0] if hands > 2 else dealt[-1]  # the first line has both ends
        masks = []
        for launch in range(1 if self.is_large else min(-(-hands // lines), _MOST_THEMED)):
            own = (dealt[0] + launch * lines + np.arange(lines)) % hands
            by_line = (own[:, None] == dealt).reshape(*shape[:axis], *shape[axis + 1 :], length)
            masks.append(np.moveaxis(by_line, -1, axis).reshape(domain.shape))
        return masks

    def _kept(self, domain: Domain, mask: Array) -> Array:
        return domain.stored(mask if domain.dtype.name == "bool" else wide(domain.ordinary()) * mask)

    def _offsets(self, base: dict[str, Array]) -> Iterator[Launch]:
        """Move the first two floats far from zero, so that they and their products are all of one sign."""
        first, *others = self.free[:2]
        for offset in (8, 64):
            moved = {it.name: it.stored(offset + self._noise(it.shape)) for it in others}
            for sign in (1, -1):
                yield base | moved | {first.name: first.stored(sign * offset + self._noise(first.shape))}
        # This is about the farthest at which the noise is still well over the error of a mean.
        if (far := min(2 ** (first.dtype.precision - 3), 2**19 // (max(first.shape, default=1) + 32))) > 64:
            yield base | {first.name: first.stored(far + self._noise(first.shape))}

    def _highest_at(self, domain: Domain, index: tuple[Any, ...]) -> Array:
        noise = self._noise(domain.shape)
        noise[index] = _SPIKE * np.abs(noise[index])
        return domain.stored(noise)

    def _nearly_constant(self, domain: Domain) -> Array:
        """One element of each line stands out, by so little that a variance taken in one pass loses it."""
        length, axis = max(domain.shape), _longest_axis(domain.shape)
        by_line = tuple(1 if place == axis else extent for place, extent in enumerate(domain.shape))
        level = wide(domain.stored(_LEVEL * values.spread(by_line, 0, 0.5, self._random)))
        step = max(2 * math.sqrt(length), 2 * _LEVEL * 2.0**-domain.dtype.precision)
        places = np.indices(domain.shape, sparse=True)[axis] == self._random.integers(0, length, by_line)
        return domain.stored(level + places * step * values.spread(by_line, -1, 1.25, self._random))
