"""The options of a backend's targets, such as the `-isa=avx2` of `onednn -isa=avx2`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from opmatrix.base.errors import InputError, unknown
from opmatrix.machine.spelling import flag_value, many_values, one_value
from opmatrix.machine.target import Target, Value
from opmatrix.machine.triple import parse_triple

COMMON_OPTIONS = ("kernel", "mtriple")
"""Every backend's targets take these, so its own options don't declare them."""
NO_VALUES = ","
"""How a target writes an empty list. Leaving the option out would mean its default."""


class Options(BaseModel):
    """The base class of a backend's options. The field `tile_size` is the option `-tile-size=8`.

    A `bool` is a flag, a `Literal` is matched in any letter case, and a `tuple` takes values with commas.
    A `Path` starts at the rootdir in a matrix, and at the current folder on the command line.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, alias_generator=lambda name: name.replace("_", "-")
    )

    @classmethod
    def spelled(cls, name: str, values: Sequence[object]) -> tuple[str, Value]:
        """Bring one written option to its usual spelling. Unknown names and values are left as they are."""
        if name == "mtriple":
            return name, str(parse_triple(one_value(name, values)))
        if not (field := cls._field(name)):
            return name, one_value(name, values)
        name, types = name.replace("_", "-"), list(_types(field.annotation))
        if bool in types:
            text = flag_value(name, values)
            return name, "" if text == "false" and field.default is False else text
        choices = {each.lower(): each for each in cls.choices(name)}
        if tuple in types or list in types:
            words = tuple(choices.get(each.lower(), each) for each in many_values(name, values))
            return name, _written(words, field)
        return name, choices.get((text := one_value(name, values)).lower(), text)

    @classmethod
    def choices(cls, name: str) -> list[str]:
        """Return the values of an option that is a `Literal`. Any other option has none."""
        field = cls._field(name)
        return [str(each) for each in _literals(field.annotation)] if field else []

    @classmethod
    def paths(cls) -> dict[str, Value]:
        """Return the options that name files or folders, each with its default."""
        return {
            name.replace("_", "-"): ""
            if field.is_required() or field.default_factory
            else _written(field.default, field)
            for name, field in cls.model_fields.items()
            if Path in _types(field.annotation)
        }

    @classmethod
    def of(cls, target: Target) -> Self:
        """Validate a target's options. Raises `InputError`."""
        given: dict[str, object] = {}
        for name, value in target.options:
            if field := cls._field(name):
                literals = {str(each): each for each in _literals(field.annotation)}
                if isinstance(value, str):
                    given[name] = () if value == NO_VALUES else literals.get(value, value)
                else:
                    given[name] = [literals.get(each, each) for each in value]
            elif name not in COMMON_OPTIONS:
                valid = [*(each.replace("_", "-") for each in cls.model_fields), *COMMON_OPTIONS]
                raise InputError(unknown("option", name, valid, target.kind))
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name, message = str(next(iter(first["loc"]), "")), first["msg"].removeprefix("Value error, ")
            if first["type"] == "missing":
                message = f"{target.kind} needs the option -{name}"
            elif first["type"] == "literal_error" and (field := cls._field(name)):
                message = unknown(field.title or name, str(first["input"]), cls.choices(name), target.kind)
            elif name:
                message = f"bad -{name} {target.text(name)!r} for {target.kind}: {message}"
            raise InputError(message) from None

    def applied_to(self, target: Target) -> Target:
        """Return the target with every option set as it is here. One that is `None` is left out."""
        fields, values = type(self).model_fields, self.model_dump(mode="json")
        return target.updated(**{it.replace("_", "-"): _written(values[it], fields[it]) for it in values})

    @classmethod
    def _field(cls, name: str) -> FieldInfo | None:
        return cls.model_fields.get(name.replace("-", "_"))


def _written(value: object, field: FieldInfo) -> Value:
    """Return an option's value as a target holds it. An empty string leaves the option out."""
    default = field.get_default(call_default_factory=True, validated_data={})
    if isinstance(value, list | tuple):
        return tuple(map(str, value)) or ("" if default in ((), []) else NO_VALUES)
    if value is None or (value is False and default is False):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _types(annotation: object) -> Iterator[object]:
    """Yield every type that an annotation mentions, without its arguments."""
    yield get_origin(annotation) or annotation
    for each in get_args(annotation):
        yield from _types(each)


def _literals(annotation: object) -> list[object]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [value for each in get_args(annotation) for value in _literals(each)]
