"""Splits a target, written as a command line or as a mapping, into its kind and its options."""

import re
import reprlib
import shlex
from collections.abc import Mapping, Sequence

from opmatrix.base.errors import InputError

WrittenOptions = dict[str, list[object]]
"""Maps each option of a target to a value for each time that it is given. A bare flag's value is ""."""


def split_target(spelling: object) -> tuple[str, WrittenOptions]:
    """Return the kind and the options of a target that is a string or a mapping. Raises `InputError`."""
    if isinstance(spelling, str):
        if not spelling.lstrip().startswith("{"):
            return _split_words(spelling)
        spelling = _load_mapping(spelling)
    if not isinstance(spelling, Mapping):
        raise InputError(f"a target is a string or a mapping with 'kind', not {reprlib.repr(spelling)}")
    kind = spelling.get("kind")
    if not isinstance(kind, str) or not kind.strip():
        raise InputError("a target written as a mapping needs a 'kind', as in {kind: llvm, mcpu: haswell}")
    return kind.strip(), {name: [value] for name, value in spelling.items() if name != "kind"}


def one_value(name: str, values: Sequence[object]) -> str:
    """Return the text of an option that takes one value."""
    if len(values) > 1:
        raise InputError(f"the target gives -{name} twice")
    if not isinstance(values[0], str | int) or values[0] == "":
        raise InputError(f"the target's -{name} needs one value")
    return str(values[0]).strip()


def many_values(name: str, values: Sequence[object]) -> list[str]:
    """Return the words of an option that takes a list. It may be repeated, or have commas."""
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not all(isinstance(item, str | int) for item in items) or all(value == "" for value in values):
        raise InputError(f"the target's -{name} needs a list of names")
    return [word for item in items for word in map(str.strip, str(item).split(",")) if word]


def flag_value(name: str, values: Sequence[object]) -> str:
    """Return "true" or "false" for an option that is on or off. The caller refuses other text."""
    text = one_value(name, [each or "true" if isinstance(each, str) else each for each in values]).lower()
    return {"1": "true", "0": "false"}.get(text, text)


def spell(spelling: object) -> str:
    """Return a target as the user wrote it, on one line."""
    if isinstance(spelling, Mapping):
        return "{" + ", ".join(f"{key}: {spell(value)}" for key, value in spelling.items()) + "}"
    if isinstance(spelling, list):
        return f"[{', '.join(map(spell, spelling))}]"
    return str(spelling).strip().replace("\n", " ")


def _load_mapping(text: str) -> object:
    import yaml  # here, since pytest's process imports this file and seldom needs it

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"can't read the target {text!r}: {error.problem}") from None


def _split_words(text: str) -> tuple[str, WrittenOptions]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"can't read the target {text!r}: {error}") from None
    if not words or not words[0].strip():
        raise InputError("the target is empty")
    if words[0][:1] in {"+", "-"}:
        raise InputError(f"the target {text!r} has no kind; in a [list], quote a target that holds a comma")
    kind = words.pop(0).strip()
    options: WrittenOptions = {}
    while words:
        word = words.pop(0)
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not name:
            hint = (
                "quote a path that holds a space" if "path" in options else "options look like -mcpu=haswell"
            )
            raise InputError(f"unexpected {word!r} in the target {text!r}; {hint}")
        if not equals and words and not words[0].startswith("-"):
            value = words.pop(0)
        while value.endswith(",") and words and not re.match(r"-[\w-]+=", words[0]):
            value += words.pop(0)  # the user put a space after a comma
        options.setdefault(name, []).append(value)
    return kind, options
