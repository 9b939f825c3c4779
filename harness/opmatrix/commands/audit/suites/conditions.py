"""Works out what a condition establishes about the hardware when it is true, and when it is false."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence

from opmatrix.commands.audit.suites.hardware import (
    FAMILIES,
    MACHINES,
    NONE,
    SOFTWARE,
    Guards,
    of_kind,
    topics,
)
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Const,
    Either,
    Items,
    Opaque,
    Role,
    Spelled,
    Value,
    leaves,
    targets_in,
    text_of,
)

_AFFIRMS = re.compile(r"(?i)(^|_)(has|have|is|exists?|enabled|available)(_|\b)")
_DENIES = re.compile(r"(?i)(^|_)(no|not|skip\w*|missing|without|disabled?|unavailable|absent)(_|\b)")


def probe(name: str, guards: Guards) -> Opaque:
    """Return a value that tests for this hardware. Unless its name is affirmative, both branches count."""
    last = name.rpartition(".")[2]
    affirms = guards and _AFFIRMS.search(last) and not _DENIES.search(last)
    return Opaque(name, guards, NONE if affirms else guards)


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Either):
        truths = set(map(truth, value.options))
        return truths.pop() if len(truths) == 1 else None
    # A list may have been filled where this can't see, and one with targets is often filtered.
    return True if isinstance(value, Spelled) else None


def sides(value: Value) -> tuple[Guards, Guards]:
    """Return the guards that hold if a condition is true, and those that hold if it is false."""
    if isinstance(value, Opaque):
        return value.if_true, value.if_false
    if isinstance(value, Either):
        both = about(value.options)
        return both, both
    return NONE, NONE


def about(values: Iterable[Value]) -> Guards:
    """Return all the hardware that these values mention, other than through targets."""
    found = NONE
    for value in leaves(values):
        if isinstance(value, Opaque):
            if value.if_true or value.if_false:
                found |= value.if_true | value.if_false
        elif isinstance(value, Const) and isinstance(value.value, str):
            found |= topics(value.value)
    return found


def kinds_in(values: Iterable[Value]) -> Guards:
    """Return the guards that hold where the devices of these targets exist."""
    return NONE.union(*(of_kind(each.text) for each in targets_in(values)))


def negated(value: Value) -> Value:
    if (known := truth(value)) is not None:
        return Const(not known)
    if_true, if_false = sides(value)
    return Opaque("", if_false, if_true)


def joined(values: Sequence[Value], decisive: bool) -> Value:
    """Combine conditions with `or` if `decisive` is true, and otherwise with `and`."""
    undecided = [each for each in values[:-1] if truth(each) is None]
    last = values[-1]
    if not undecided:
        return last
    if isinstance(last, Spelled | Items):  # `targets or ["llvm"]`
        return next((each for each in undecided if isinstance(each, Items) and each.values), last)
    if truth(last) is decisive:
        return last
    pairs = [sides(each) for each in (*undecided, last)]
    if_true, if_false = (NONE.union(*side) for side in zip(*pairs, strict=True))
    unsure = {SOFTWARE} if (NONE, NONE) in pairs else NONE  # the other part may be about anything
    return Opaque("", if_true - unsure, if_false - unsure)


def compared(left: Value, operator: ast.cmpop, right: Value) -> Value:
    if isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot):
        return negated(compared(left, ast.In() if isinstance(operator, ast.NotIn) else ast.Eq(), right))
    if isinstance(operator, ast.Eq | ast.Is | ast.In):
        known = _contains(right, left) if isinstance(operator, ast.In) else same(left, right)
        if known is not None:
            return Const(known)
        within = isinstance(operator, ast.In)
        if isinstance(right, Opaque) and right.role is Role.MACHINE:
            return machine_is(left, str.__contains__ if within else str.__eq__)
        if isinstance(left, Opaque) and left.role is Role.MACHINE:
            return machine_is(right, str.__eq__)
        if isinstance(left, Opaque) and (kinds := kinds_in([right])):
            return Opaque("", kinds)  # an unknown target is `cuda` only where its list has CUDA
    guards = about((left, right))
    return Opaque("", guards, guards) if guards else UNKNOWN


def machine_is(words: Value, test: Callable[[str, str], bool]) -> Opaque:
    """Try a test on each name that `uname` gives. `"arm" in machine` is false on AArch64 Linux."""
    texts = [text.lower() for text in map(text_of, leaves([words])) if text]
    if names := frozenset(name for name in MACHINES for text in texts if test(name, text)):
        return Opaque("", names, MACHINES - names)
    named = about([words]) & FAMILIES
    return Opaque("", named or FAMILIES, FAMILIES - named)


def same(left: Value, right: Value) -> bool | None:
    if isinstance(left, Const | Spelled) and isinstance(right, Const | Spelled):
        first, second = (each.text if isinstance(each, Spelled) else each.value for each in (left, right))
        return first == second
    if any(isinstance(each, Items) for each in (left, right)) and Const(None) in (left, right):
        return False
    return None


def _contains(whole: Value, part: Value) -> bool | None:
    if (text := text_of(whole)) is not None and (piece := text_of(part)) is not None:
        return piece in text
    if isinstance(whole, Items) and whole.values:
        answers = {same(each, part) for each in whole.keys or whole.values}
        return True if True in answers else None if None in answers else False
    return None


def named_in(body: Sequence[ast.stmt]) -> Guards:
    return NONE.union(*(topics(ast.unparse(statement)) for statement in body))
