"""Repairs the numbers that YAML splits at a comma.

Inside brackets or braces every comma ends a value. So `{kernel: (3, 3)}` has the value `(3` and a key `3)`,
and `[4, 1,024]` has three items. The positions of the nodes still show how the text was spaced.
An alias has the position of its anchor, so it can be told by lying before its key or its list.
"""

import itertools
import re
from collections.abc import Sequence

from yaml import CollectionNode, Node, ScalarNode

from opmatrix.base.errors import InputError, Location
from opmatrix.matrix.numbers import ambiguous_comma

_NUMERIC = re.compile(r"[-+(\d)][-+()\d\s.,xX\u00d7]*")


def repair_mapping(pairs: Sequence[tuple[Node, Node]]) -> list[tuple[Node, Node]]:
    """Join each number that became a key with no value to the number before it."""
    joined: list[tuple[Node, Node]] = []
    for key, value in pairs:
        missing = isinstance(value, ScalarNode) and not value.value and not value.style
        name, last = joined[-1] if joined else (key, key)
        if missing and _number(key) and _number(last) and last.start_mark.index > name.start_mark.index:
            _append(last, key)
        else:
            joined.append((key, value))
    return joined


def repair_list(node: Node, shown: str) -> list[Node]:
    """Join the numbers from each `(` to its `)`, and refuse a comma that may be a thousands separator."""
    joined: list[Node] = []
    for item in node.value:
        last = _number(joined[-1]) if joined else ""
        if last.startswith("(") and last.count("(") > last.count(")") and _number(item):
            _append(joined[-1], item)
        else:
            joined.append(item)
    nested = [index for index, item in enumerate(joined) if isinstance(item, CollectionNode)]
    for start, end in itertools.pairwise([0, *nested, len(joined)]):
        _refuse_ambiguity(joined[start : end + 1], node, shown)
    return joined


def _refuse_ambiguity(items: Sequence[Node], parent: Node, shown: str) -> None:
    texts = (_number(each) if each.start_mark.index > parent.start_mark.index else "" for each in items)
    words = ["_" if text.startswith("(") else text or "_" for text in texts]
    tails = [_comma(*pair) + word for pair, word in zip(itertools.pairwise(items), words[1:], strict=True)]
    if message := ambiguous_comma("".join([*words[:1], *tails])):
        # The message quotes the two numbers, which gives their line in a list that spans several lines.
        quoted = (items[at + 1] for at, tail in enumerate(tails) if f"'{words[at]}{tail}'" in message)
        raise InputError(message, Location(shown, next(quoted, items[0]).start_mark.line + 1))


def _number(node: Node) -> str:
    """Return the text of an unquoted number or piece of a shape, and an empty string for any other node."""
    plain = isinstance(node, ScalarNode) and not node.style
    return node.value if plain and _NUMERIC.fullmatch(node.value) else ""


def _append(whole: Node, piece: Node) -> None:
    whole.value += _comma(whole, piece) + piece.value
    whole.end_mark = piece.end_mark


def _comma(first: Node, second: Node) -> str:
    """Return the comma between two items as it was typed, with any space or line break after it."""
    if first.end_mark.line != second.start_mark.line:
        return ",\n"
    return "," if second.start_mark.column - first.end_mark.column == 1 else ", "
