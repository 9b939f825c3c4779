"""What a subcommand returns: lines for standard output, and problems that make it exit with status 1."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class CommandOutput(NamedTuple):
    lines: Iterable[str] = ()
    problems: Sequence[str] = ()


def as_json(document: object) -> list[str]:
    return [json.dumps(document, indent=2)]


def inert(line: str) -> str:
    """Escape what a terminal or GitHub's log would obey: control characters, and a leading `::`."""
    text = "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in line)
    text = re.sub(r"^(\s*):(?=:)", r"\1\\:", text)
    return line if text == line else text  # an unchanged line keeps its colours
