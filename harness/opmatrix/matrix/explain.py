"""Rewords pydantic's validation errors in the terms of a matrix file."""

import reprlib
from collections.abc import Collection

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from opmatrix.base.errors import unknown
from opmatrix.matrix.numbers import DottedReal, cause_of_refusal


def explain(error: ValidationError, noun: str, valid: Collection[str], owner: str) -> tuple[str, str]:
    """Return the invalid key and a message about it. The key is empty if the whole mapping is invalid."""
    # A misspelt key is also a missing one; the misspelling is the cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = str(first["loc"][0]) if first["loc"] else ""
    if first["type"] == "extra_forbidden":
        hint = "; inside {braces}, quote a value that holds a comma" if first["input"] is None else ""
        hint = "; put a space after the colon" if ":" in key else hint
        return key, unknown(noun, key, valid, owner) + hint
    if first["type"] == "missing" and len(first["loc"]) == 1:
        return key, f"{owner} needs the {noun} {key!r}"
    if not key:
        return key, f"impossible {owner}: {_cause(first)}"
    if _cause(first).startswith("unknown "):
        return key, _cause(first)
    spelling = cause_of_refusal(first["input"]) if noun == "parameter" else None
    return key, f"bad {key} {_brief(first['input'])}: {_cause(first)}" + (f"; {spelling}" if spelling else "")


def _cause(details: ErrorDetails) -> str:
    if details["type"] in {"value_error", "assertion_error"}:
        return str(details["ctx"]["error"])
    return (
        details["msg"]
        .replace("Input should be", "expected")
        .replace("a valid", "a")
        .replace("a int", "an int")
    )


def _brief(value: object) -> str:
    return "(empty)" if value is None else _BRIEF.repr(value)


class _Brief(reprlib.Repr):
    """Abbreviates a value for a message, since aliases can make it enormous."""

    repr_YamlList = reprlib.Repr.repr_list
    repr_YamlMapping = reprlib.Repr.repr_dict

    def repr_DottedReal(self, number: DottedReal, level: int) -> str:
        return number.text


_BRIEF = _Brief()
_BRIEF.maxlevel = 2
