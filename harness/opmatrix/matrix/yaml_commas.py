"""Mends the numbers that YAML cuts at a comma.

Inside brackets or braces every comma ends a value. So `{kernel: (3, 3)}` has the value `(3` and a key `3)`,
and `[4, 1,024]` has three items. Only the parser's events still show how the text was spaced.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from opmatrix.base.errors import InputError, Location
from opmatrix.matrix.numbers import ambiguous_comma

_LEAVES = {yaml.ScalarEvent, yaml.AliasEvent}
_NUMERIC = re.compile(r"[-+(\d)][-+()\d\s.,xX\u00d7]*")


def mended_events(next_event: Callable[[], Any], shown: str) -> Iterator[Any]:
    """The parser's events, with each cut value whole again. Refuses a list that is ambiguous."""
    enclosing: list[Any] = [None]
    """For each open list or mapping, its first event if it is in brackets or braces."""
    run: list[Any] = []
    before = None
    while (event := next_event()) is not None:
        if enclosing[-1] and type(event) in _LEAVES:
            run.append(event)
            continue
        opens = isinstance(event, yaml.CollectionStartEvent)
        if isinstance(enclosing[-1], yaml.MappingStartEvent):
            yield from _join_bare_keys(run)
        elif run:
            run = _join_parentheses(run)
            _refuse_ambiguity([*filter(None, [before]), *run, *[event] * opens], shown)
            yield from run
        run, before = [], None
        if opens:
            enclosing.append(event if event.flow_style else None)
        elif isinstance(event, yaml.CollectionEndEvent):
            enclosing.pop()
            before = event
        yield event


def _join_bare_keys(run: list[Any]) -> list[Any]:
    """In a mapping, a number that is a key with no value belongs to the number before it."""
    if all(getattr(event, "value", True) for event in run):
        return run
    joined: list[Any] = []
    for event in run:
        if _is_missing(event) and len(joined) > 1 and all(map(_number, joined[-2:])):
            _append(joined[-2], joined.pop())
        else:
            joined.append(event)
    return joined


def _join_parentheses(run: list[Any]) -> list[Any]:
    """In a list, the numbers from a `(` to its `)` are one item."""
    joined: list[Any] = []
    unclosed = False
    for event in run:
        if unclosed and _number(event):
            _append(joined[-1], event)
        else:
            joined.append(event)
        unclosed = (text := _number(joined[-1])).startswith("(") and text.count("(") > text.count(")")
    return joined


def _refuse_ambiguity(items: list[Any], shown: str) -> None:
    words = ["_" if (text := _number(each)).startswith("(") else text or "_" for each in items]
    commas = ["", *itertools.starmap(_comma, itertools.pairwise(items))]
    if "," not in commas and not any(word.startswith("0") for word in words):
        return
    if message := ambiguous_comma("".join(map(str.__add__, commas, words))):
        # The message quotes the two numbers, which finds their line in a list that has several.
        lines = (
            item.start_mark.line
            for item, comma, (first, second) in zip(
                items[1:], commas[1:], itertools.pairwise(words), strict=True
            )
            if f"'{first}{comma}{second}'" in message
        )
        raise InputError(message, Location(shown, next(lines, items[0].start_mark.line) + 1))


def _number(event: Any) -> str:
    """The text of an unquoted scalar that is a number or a piece of a shape, and otherwise nothing."""
    plain = isinstance(event, yaml.ScalarEvent) and not event.style
    return event.value if plain and _NUMERIC.fullmatch(event.value) else ""


def _is_missing(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style


def _append(whole: Any, piece: Any) -> None:
    whole.value += _comma(whole, piece) + piece.value
    whole.end_mark = piece.end_mark


def _comma(first: Any, second: Any) -> str:
    """The comma between two items, with the kind of space that follows it."""
    if first.end_mark.line != second.start_mark.line:
        return ",\n"
    return "," if second.start_mark.column - first.end_mark.column == 1 else ", "
