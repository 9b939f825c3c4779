"""Applies the rule of an elementwise step or a conversion to operands of any dtype."""

from typing import Any

import numpy as np

from opmatrix.api.dtypes import DTYPES
from opmatrix.oracle.derived.intervals import elementwise, logic
from opmatrix.oracle.derived.intervals.interval import (
    Interval,
    Unfollowable,
    any_of,
    as_integers,
    chosen,
    exactly,
    truth,
)
from opmatrix.oracle.derived.intervals.model import MODEL, WHOLE_LIMIT
from opmatrix.oracle.derived.intervals.value import Facts, Value, facts_of, in_common, lifted


def on_floats(name: str, *arguments: Any) -> Value:
    """Apply the rule that has this name."""
    if name == "multiply" and arguments[0] is arguments[1] and not lifted(arguments[0]).facts.whole:
        name, arguments = "square", arguments[:1]
    if not (rule := elementwise.RULES.get(name)):
        raise Unfollowable(name)
    operands, model = list(map(lifted, arguments)), MODEL.get()
    floats, facts = [each.floats for each in operands], facts_of(operands)
    if name in elementwise.SELECTING:
        return Value(rule(*floats), facts)
    floats = list(map(model.operand, floats))
    if facts.whole and name in elementwise.EXACT_ON_WHOLE:
        ends = rule(*floats, 0)
        if np.max(ends.size, initial=0, where=np.isfinite(ends.size)) <= WHOLE_LIMIT:
            return Value(ends, facts)
    return Value(rule(*floats), Facts(name in elementwise.ROUNDING_TO_WHOLE, facts.constant))


def stepped(ufunc: np.ufunc, *arguments: Any) -> Value:
    name, operands = ufunc.__name__.removesuffix(" (vectorized)"), list(map(lifted, arguments))
    if name in logic.COMPARISONS:
        ends = [each.ends for each in in_common(operands)]
        if MODEL.get().stores:
            ends = [MODEL.get().operand(each) if each.is_float else each for each in ends]
        return Value(logic.COMPARISONS[name](*ends), facts_of(operands))
    if name.startswith("logical_"):
        return Value(logic.LOGIC[name](*(each.ends for each in operands)), facts_of(operands))
    if any(each.ends.is_float for each in operands) or name != ufunc.__name__:
        return on_floats(name, *operands)
    # Python's own integers stay as they are, so that NumPy chooses the dtype that it always would.
    lows = [
        it if isinstance(it, int) else each.ends.low for it, each in zip(arguments, operands, strict=True)
    ]
    result = np.asarray(ufunc(*lows))
    if result.dtype.kind == "f":
        return on_floats(name, *operands)
    return Value(_on_integers(name, [each.ends for each in operands], result), facts_of(operands))


def _on_integers(name: str, operands: list[Interval], of_lows: Any) -> Interval:
    """Apply an exact integer step. If an operand is uncertain and no rule applies, the result is open."""
    if all(each.is_exact for each in operands):
        return exactly(of_lows)
    if of_lows.dtype.kind == "b" and name in logic.LOGIC:
        return logic.LOGIC[name](*operands)
    doubtful = np.broadcast_to(any_of(*(each.low != each.high for each in operands)), of_lows.shape)
    floats = [each.map(lambda end: end.astype(np.float64)) for each in operands]
    if name in elementwise.EXACT_ON_WHOLE:
        ends = elementwise.RULES[name](*floats, 0)
    elif name in elementwise.SELECTING | elementwise.ROUNDING_TO_WHOLE:
        ends = elementwise.RULES[name](*floats)
    else:
        return exactly(of_lows).opened(doubtful)
    return chosen(exactly(doubtful), as_integers(ends, of_lows.dtype), exactly(of_lows))


def converted(operand: Any, dtype: Any) -> Value:
    """Convert as `astype` does. Floats of any width are rounded to it, and then held as float64."""
    value, wanted = lifted(operand), np.dtype(dtype)
    facts = facts_of([value])
    if wanted.kind == "f" and wanted.itemsize >= 8:
        return Value(value.floats.map(np.copy), facts, value.ranks)
    known = DTYPES.get(wanted.name)
    if wanted.kind == "b":
        return Value(truth(value.ends).map(np.copy), facts)
    if wanted.kind in "iu" or (known and known.integer):
        held = wanted if wanted.kind in "iu" else np.dtype(np.int8)
        if value.ends.is_float:
            return Value(as_integers(value.ends.map(np.trunc), held), facts)
        ends = value.ends.map(lambda end: end.astype(wanted).astype(held))
        wraps = (ends.low != value.ends.low) | (ends.high != value.ends.high)
        if value.ends.is_exact or not wraps.any():
            return Value(ends, facts, value.ranks)
        return Value(ends.opened(wraps & (value.ends.low != value.ends.high)), facts)
    if not (known or wanted.kind == "f"):
        raise Unfollowable(f"a conversion to {wanted}")
    ends = value.floats.map(lambda end: end.astype(wanted).astype(np.float64))
    return Value(ends.opened(value.floats.open | (ends.nan != np.isnan(ends.high))), facts)


def selected(condition: Any, one: Any, other: Any) -> Value:
    mask, choices = lifted(condition), in_common([lifted(one), lifted(other)])
    facts = facts_of([mask, *choices])
    return Value(chosen(truth(mask.ends), *(each.ends for each in choices)), facts)
