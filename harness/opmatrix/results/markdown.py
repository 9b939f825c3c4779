"""Markdown's building blocks. Users' text stays text on GitHub, and in the dialects of site generators."""

import html
import re
from collections.abc import Iterable, Sequence

from opmatrix.results.text import plain

_MOST_CHARACTERS = 1000
# Only these take a backslash in every dialect. An underscore within a word is literal without one.
_MARKUP = re.compile(r"[\\`*{}\[\]#|]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
_ENTITIES = str.maketrans({"~": "&#126;", "$": "&#36;"})


def escaped(text: str) -> str:
    """Makes text one line of literal Markdown. GitHub may still link what looks like an address."""
    line = " ".join(text.split())
    cut = line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}..."
    literal = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", plain(cut)))
    return html.escape(literal, quote=False).translate(_ENTITIES)


def fenced(code: str, language: str = "sh") -> str:
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}" if 0 < len(code) <= 4 * _MOST_CHARACTERS else ""


def table(rows: Iterable[Sequence[str]]) -> str:
    """Joins cells that are already Markdown. The second row holds the columns' alignments."""
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(each)}" for each in texts)


def document(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
