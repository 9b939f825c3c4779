"""What a subcommand returns: lines for standard output, and problems that make it exit with status 1."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class CommandOutput(NamedTuple):
    lines: Iterable[str] = ()
    problems: Sequence[str] = ()


def as_json(document: object) -> list[str]:
    return [json.dumps(document, indent=2)]
