"""Makes the launches of the `special` check for an operator that states no arithmetic."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.oracle import values
from opmatrix.oracle.derived.domain import Domain
from opmatrix.oracle.derived.inputs import Inputs, Themes
from opmatrix.oracle.derived.reference import wide
from opmatrix.oracle.maker import TrialMaker

_ROOM_FOR_SQUARES = 2.0**48
_WIDEST_INTEGER = 2**40
_LEAST_SCATTERED = 32


def special_themes(make: TrialMaker) -> Themes:
    inputs, random = Inputs(make), make.random
    base = inputs.ordinary()
    loose = [each for each in inputs.domains if each.is_free or each.dtype.name == "float8_e8m0fnu"]
    for theme in (values.NAN, values.INFINITE):
        launches = []
        for domain in (each for each in loose if not (each.is_given or make.tensors[each.name].between)):
            specials = values.non_finite(domain.dtype).get(theme, ())
            launches += [base | {domain.name: each} for each in _placed(base[domain.name], specials)]
        yield theme, launches
    # NaNs in many places show a kernel that multiplies what it should ignore by zero.
    for domain in (
        each for each in inputs.free if each.dtype.has_nan and math.prod(each.shape) > _LEAST_SCATTERED
    ):
        share, nans = 1 / 4 / max(domain.shape), values.nans(domain.dtype)
        yield values.NAN, [values.scattered(base, domain.name, nans, share, random)]
    for domain in (each for each in inputs.free[:1] if each.dtype.has_infinity):
        masked = np.where(inputs.hands(domain)[0], wide(base[domain.name]), -np.inf)
        yield values.INFINITE, [base | {domain.name: domain.given(masked, "")}]
    yield values.ZERO, [base | {it.name: it.of([0.0, -0.0])} for it in inputs.domains if it.has_zero]
    yield "constant", [{each.name: _constant(each, base[each.name]) for each in inputs.domains}]
    tiny = {it.name: it.stored(values.subnormals(it.shape, it.dtype, random)) for it in inputs.free}
    yield values.SUBNORMAL, [base | {name: each} for name, each in tiny.items()]
    yield values.EXTREME, [base | {it.name: _extreme(it, random)} for it in inputs.domains if not it.is_given]


def _placed(ordinary: Array, specials: Any) -> Iterator[Array]:
    """Put a special value in the last element, and then others in the first and in the middle."""
    for places in ([-1], [ordinary.size // 2, 0]) if len(specials) else ():
        own = ordinary.copy()
        own.reshape(-1)[places] = specials[-1:] if len(places) == 1 else specials[[len(specials) // 3, 0]]
        yield own


def _constant(domain: Domain, ordinary: Array) -> Array:
    if domain.is_given:
        return ordinary
    return np.full(domain.shape, domain.dtype.name == "bool" or ordinary.flat[0], ordinary.dtype)


def _extreme(domain: Domain, random: np.random.Generator) -> Array:
    """Draw extreme values. Floats stay low enough that no order of a kernel's steps overflows float32."""
    if domain.is_free:
        return domain.stored(values.ordinary(domain.shape, random) * min(2 * domain.high, _ROOM_FOR_SQUARES))
    return domain.of([max(domain.low, -_WIDEST_INTEGER), min(domain.high, _WIDEST_INTEGER)])
