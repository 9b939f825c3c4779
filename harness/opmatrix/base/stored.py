"""Reads and writes the files that users keep."""

import functools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from opmatrix.base.errors import InputError, Location

_Model = TypeVar("_Model")


def read_json(path: Path, shown: str, what: str, version: int, command: str) -> dict[str, Any]:
    """Read a JSON file that must have this format version.

    Error messages name the file as `shown`, call it a `what`, and say that `command` writes one.
    """
    try:
        document = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", Location(shown, error.lineno)) from None
    except (OSError, UnicodeError, RecursionError) as error:
        raise InputError(f"can't be read: {getattr(error, 'strerror', error)}", Location(shown)) from None
    if not isinstance(document, dict) or "version" not in document:
        raise InputError(f"not a {what}; write one with '{command}'", Location(shown))
    if (found := document["version"]) != version:
        message = f"this opmatrix reads {what.split()[0]} format {version}, not {found!r}; upgrade it"
        raise InputError(message, Location(shown))
    return document


def validated(model: Callable[..., _Model], fields: object, where: Location) -> _Model:
    """Builds a dataclass or model from parsed JSON, or raises an error that names the first bad key."""
    from pydantic import ValidationError  # here, since pytest's process imports this file and seldom needs it

    try:
        return _adapter(model).validate_python(fields)  # type: ignore[no-any-return]
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", where) from None


def write_whole(path: Path, shown: str, text: str) -> None:
    """Replaces a file in one step, so that a failure leaves it as it was. A device is written directly."""
    try:
        if path.exists() and not path.is_file():
            path.write_text(text, encoding="utf-8")
            return
        (final := path.resolve()).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=final.parent) as folder:
            (draft := Path(folder, "draft")).write_text(text, encoding="utf-8", errors="backslashreplace")
            draft.replace(final)
    except OSError as error:
        raise InputError(f"can't be written: {error.strerror}", Location(shown)) from None


@functools.cache
def _adapter(model: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(model)
