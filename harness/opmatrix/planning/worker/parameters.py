"""Describes an operator's parameters in words, from its JSON Schema."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import PydanticUserError
from pydantic_core import to_jsonable_python

from opmatrix.api.dtypes import SPELLINGS
from opmatrix.api.params import Params
from opmatrix.planning.overview import ListedParameter

_TYPES = {"integer": "an integer", "number": "a number", "boolean": "true or false", "string": "text"}


def list_parameters(operator: type[Params]) -> Iterator[ListedParameter]:
    """Yields every parameter but `dtype`, in the order of the class's fields."""
    try:
        schema = operator.model_json_schema(by_alias=False)
    except PydanticUserError:  # a field has a type that JSON can't describe
        schema = {}
    for name, field in operator.model_fields.items():
        if name != "dtype":
            default = (
                None
                if field.is_required()
                else field.get_default(call_default_factory=True, validated_data={})
            )
            rules = schema.get("properties", {}).get(name, {})
            takes = " or ".join(dict.fromkeys(_alternatives(rules, schema.get("$defs", {}))))
            default = to_jsonable_python(default, serialize_unknown=True, inf_nan_mode="strings")
            yield ListedParameter(field.alias or name, field.is_required(), default, takes)


def _alternatives(rules: Mapping[str, Any], definitions: Mapping[str, Any]) -> Iterator[str]:
    rules = definitions.get(rules.get("$ref", "").rpartition("/")[2], rules)
    for each in rules.get("anyOf", ()):
        yield from _alternatives(each, definitions)
    if values := rules.get("enum", [rules["const"]] if "const" in rules else []):
        spellings: dict[str, str] = {}  # the first of the spellings that mean the same
        for value in map(str, values):
            spellings.setdefault(SPELLINGS.get(value, value.lower()), value)
        yield ", ".join(spellings.values())
        return
    types = rules.get("type", [])
    for kind in [types] if isinstance(types, str) else types:
        if kind == "array":
            length = rules.get("minItems")
            yield f"a list of {length}" if length and length == rules.get("maxItems") else "a list"
        elif kind == "object":
            yield "a mapping"
        elif kind in _TYPES:
            yield _TYPES[kind] + _range(rules)


def _range(rules: Mapping[str, Any]) -> str:
    words = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
    return "".join(f" {word} {rules[key]:.15g}" for key, word in words.items() if key in rules)
