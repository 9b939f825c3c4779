"""Errors for bad input, which say where it is, what is wrong, and which valid name is nearest."""

import difflib
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_MOST_NAMES_LISTED = 14


@dataclass(frozen=True, slots=True)
class Location:
    """The place of an input: a line of a file or, with no line, a whole file, an option or a variable."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"


class InputError(Exception):
    """Raise this for a mistake that the user can mend. It is shown without a traceback, and exits with 4."""

    def __init__(self, message: str, where: Location | None = None) -> None:
        super().__init__(message, where)
        self.message = message
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


@contextmanager
def located(where: Location) -> Iterator[None]:
    """Give this location to any `InputError` that has none yet."""
    try:
        yield
    except InputError as error:
        raise InputError(error.message, error.where or where) from None


def refuse_other_systems() -> None:
    if platform.system() not in {"Linux", "Darwin"}:
        raise InputError(f"opmatrix runs on Linux and macOS only, not on {platform.system()}")


def nearest(name: str, valid: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the valid name most like `name`, ignoring case, or `None` if none is `cutoff` similar."""
    folded = {each.lower(): each for each in valid}
    matches = difflib.get_close_matches(name.lower()[:300], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggestion(name: str, valid: Iterable[str]) -> str:
    names = sorted(set(valid))
    if match := nearest(name, names, cutoff=0.6 if len(names) <= _MOST_NAMES_LISTED else 0):
        return f"did you mean {match!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none"


def unknown(what: str, name: str, valid: Iterable[str], owner: str = "") -> str:
    """Build a message such as "unknown option 'izsa' for onednn; did you mean 'isa'?"."""
    return f"unknown {what} {name!r}{f' for {owner}' if owner else ''}; {suggestion(name, valid)}"
