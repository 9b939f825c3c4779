"""Simple tests of a case's parameters that may explain a failure, each as a filter and in words."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from opmatrix.base.checks import ORDINARY_CHECKS
from opmatrix.matrix.number_tests import PRODUCT, NumberTest
from opmatrix.results.findings.wording import joined
from opmatrix.results.records import CaseResult

_BLOCK_SIZES = (8, 16, 4, 32, 64, 2)
"""The usual sizes of vectors and tiles. Of several that fit the cases, the first is named."""
_MOST_VALUES = 48
"""A parameter with more distinct values than this is tested only at the ends of the failing cases' range."""


class Condition(NamedTuple):
    key: str
    value: object
    words: str
    cost: float
    """A higher cost means a less likely trigger. If two conditions fit the cases, the cheaper is shown."""
    cases: int
    """A bit mask, in which each case that meets the condition has its bit set."""
    support: float = 0
    """The share of failing cases whose wrong elements start at the partial block that it speaks of."""


def conditions_of(cases: Sequence[CaseResult], failing: int) -> list[Condition]:
    """List the conditions on cases of one operator, the likeliest first. The first `failing` cases failed."""
    tails = list(map(_wrong_tails, cases[:failing]))
    found = [
        *_among("target", "the target", [each.target for each in cases], failing, 2.5),
        *_among(
            "arch",
            "the architecture",
            [_option(each, "mtriple").split("-")[0] for each in cases],
            failing,
            2.6,
        ),
        *_among("isa", "the instruction set", [_option(each, "isa") for each in cases], failing, 2.6),
    ]
    names = [name for name in cases[0].params if all(name in each.params for each in cases)]
    for name in names:
        values = [each.params[name] for each in cases]
        if all(isinstance(each, str | bool) for each in values):
            found += _among(name, name, values, failing, 1)
        else:
            found += _of_numbers(name, names, cases, tails)
            found += _equal(name, name, values, failing, 5.5)
    for name in dict.fromkeys(name for each in cases[:failing] for name in each.traits if name not in names):
        values = [each.traits.get(name, "") for each in cases]
        own = _equal("traits", f"the trait '{name}'", values, failing, 6) if name != "exhaustive" else ()
        found += (each._replace(value={name: each.value}) for each in own)
        if (
            "1" in values[failing:] and "1" not in values[:failing] and all(values)
        ):  # as for a sum of one term
            others = sorted(set(values) - {"1"})
            found.append(
                Condition("traits", {name: others}, f"its {name} is not 1", 3.2, _mask(values, "1".__ne__))
            )
    # A partial block can't explain a wrong tail that is as long as a whole block.
    longest = max(min((extent - first for extent, first in each), default=0) for each in tails)
    return sorted(found, key=lambda it: it.cost + ((0 < block_size(it) <= longest) - it.support) / 2)


def _wrong_tails(case: CaseResult) -> set[tuple[int, int]]:
    """Return the extent and first wrong index of each output axis that starts right on ordinary inputs."""
    symptoms = (each for each in case.findings if each.check in ORDINARY_CHECKS)
    axes = (axis for each in symptoms for axis in zip(each.shape, each.span, strict=False))
    return {(extent, first) for extent, (first, _) in axes if first}


def block_size(condition: Condition) -> int:
    """Return the number that the condition says a parameter is not a multiple of, or 0."""
    return condition.value.get("not_multiple_of", 0) if isinstance(condition.value, dict) else 0


def _option(case: CaseResult, name: str) -> str:
    return found[1] if (found := re.search(rf" -{name}=(\S+)", case.resolved)) else ""


def _mask(values: Sequence[Any], test: Callable[[Any], bool]) -> int:
    return int("".join("01"[test(each)] for each in reversed(values)), 2)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _equal(key: str, subject: str, values: Sequence[Any], failing: int, cost: float) -> Iterator[Condition]:
    texts = list(map(_shown, values))
    distinct = dict(zip(texts[:failing], values, strict=False))
    for text, value in list(distinct.items())[:_MOST_VALUES]:
        if value not in ("", None) and not isinstance(value, dict):
            yield Condition(key, value, f"{subject} is {text}", cost, _mask(texts, text.__eq__))


def _among(key: str, subject: str, values: Sequence[Any], failing: int, cost: float) -> Iterator[Condition]:
    yield from _equal(key, subject, values, failing, cost)
    if len(seen := list(dict.fromkeys(values[:failing]))) > 1 and all(
        isinstance(it, str) and it for it in seen
    ):
        words = f"{subject} is {joined(seen).replace(' and ', ' or ')}"
        yield Condition(key, seen, words, cost + 0.5, _mask(values, seen.__contains__))


def _of_numbers(
    name: str, names: Sequence[str], cases: Sequence[CaseResult], tails: Sequence[set[tuple[int, int]]]
) -> Iterator[Condition]:
    failing = len(tails)
    for base, subject, extra in _subjects(name, names, cases[0].params):
        numbers = [next(iter(base.numbers(name, each.params)), None) for each in cases]
        if None in numbers[:failing] or (base.per and any(each and each % 1 for each in numbers)):
            continue
        seen = sorted({each for each in numbers[:failing] if each is not None})
        for test, words, cost in _tests(base, seen if len(seen) <= _MOST_VALUES else [seen[0], seen[-1]]):
            mask = _mask(numbers, lambda number: number is not None and test.holds_for(number))  # noqa: B023
            plain = test.min == test.max is not None and base == NumberTest()
            value = test.min if plain else test.as_written
            block, own = test.not_multiple_of, zip(numbers, tails, strict=False)
            fitting = sum((it, it - it % block) in tail for it, tail in own if it) if block else 0
            yield Condition(name, value, f"{subject} {words}", cost + extra, mask, fitting / failing)


def _subjects(
    name: str, names: Sequence[str], sample: Mapping[str, Any]
) -> Iterator[tuple[NumberTest, str, float]]:
    """Yield each number that a parameter gives, with its name and what it adds to a condition's cost."""
    if isinstance(sample[name], list):
        for place, index in enumerate((-1, 0, 1, -2, 2)):
            yield NumberTest(at=index), f"{name}[{index}]", 0.2 + 0.2 * place
        yield NumberTest(at=PRODUCT), f"the product of {name}", 0.3
        for other in (each for each in names if each != name and re.search("^ax|dims?$", each)):
            yield NumberTest(at=other), f"{name}[{other}]", 0.1
        return
    yield NumberTest(), name, 0
    for other in (each for each in names if each != name and type(sample[each]) is type(sample[name]) is int):
        yield NumberTest(per=other), f"{name} / {other}", 1.5


def _tests(base: NumberTest, seen: Sequence[float]) -> Iterator[tuple[NumberTest, str, float]]:
    if whole := all(each % 1 == 0 for each in seen):
        seen = list(map(int, seen))
    for place, size in enumerate(_BLOCK_SIZES if whole else ()):
        yield replace(base, not_multiple_of=size), f"is not a multiple of {size}", 2 + place / 100
        yield replace(base, multiple_of=size), f"is a multiple of {size}", 3.5 + place / 100
        if len(left := {int(each) % size for each in seen}) == 1 and len(seen) > 2 and (rest := left.pop()):
            test = replace(base, modulo=size, remainder=(rest,))
            yield test, f"leaves {rest} when divided by {size}", 4.5 + place / 100
    for number in seen:
        yield replace(base, min=number, max=number), f"is {number}", 1.9 if number == 1 else 5
        yield replace(base, min=number), f"is at least {number}", 3 if number == 2 else 4
        yield replace(base, max=number), f"is at most {number}", 4.2
