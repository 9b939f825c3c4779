"""Draws values for an operator's fields from their JSON Schema, which has their types and constraints.

The values are only guesses. The operator's validators decide which rows are workloads.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from opmatrix.api.draw import Draw
from opmatrix.api.params import Params

Schema = Mapping[str, Any]
_MOST_ITEMS = 5
_SCALES = (0.001, 0.1, 0.5, 1, 2, 3, 10)


class _Tolerant(GenerateJsonSchema):
    """A schema generator that allows any value for a type that it can't express, so the example is kept."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> dict[str, Any]:
        return {}


def schema_of(operator: type[Params]) -> Schema:
    return operator.model_json_schema(by_alias=False, schema_generator=_Tolerant)


class FieldDrawer:
    """Draws values for fields. An example row from the matrix supplies what a field's type doesn't say."""

    def __init__(self, schema: Schema, draw: Draw) -> None:
        self._schema, self._draw = schema, draw

    def row(self, example: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `given` values with a drawn one for each other field. Some keep their defaults."""
        row = dict(given)
        for name, field in self._schema["properties"].items():
            if name not in row and not (_has_numbers(field.get("default")) and self._draw.chance(0.25)):
                row[name] = self.field(name, example, row)
        return row

    def field(self, name: str, example: Mapping[str, Any], row: Mapping[str, Any]) -> Any:
        field = self._schema["properties"][name]
        others = [each for each in _numbers(list(row.values())) if type(each) is int and each > 1]
        return self._value(field, example.get(name, field.get("default")), others, field.get("default"))

    def _value(self, schema: Schema, example: Any, others: Sequence[int], default: Any = None) -> Any:
        draw = self._draw
        if "$ref" in schema:
            schema = self._schema["$defs"][schema["$ref"].rpartition("/")[2]]
        if "const" in schema or "enum" in schema:
            return draw.choice(*schema.get("enum") or [schema["const"]])
        if alternatives := schema.get("anyOf") or schema.get("oneOf"):
            return self._value({**_limits(schema), **draw.choice(*alternatives)}, example, others, default)
        seen = list(_numbers([example, default]))
        match draw.choice(*kind) if isinstance(kind := schema.get("type"), list) else kind:
            case "null":
                return None
            case "boolean":
                return draw.chance(0.5)
            case "integer":
                return self._integer(schema, [each for each in seen if type(each) is int], others)
            case "number":
                return self._real(schema, seen)
            case "array":
                return self._array(schema, example, others, default)
            case "object" if "properties" in schema and isinstance(example, dict):
                fields = schema["properties"].items()
                return {name: self._value(each, example.get(name), others) for name, each in fields}
        return example

    def _array(self, schema: Schema, example: Any, others: Sequence[int], default: Any) -> list[Any]:
        draw, examples = self._draw, example if isinstance(example, list) else [example]
        if not (items := schema.get("prefixItems")):
            if len(examples) > 1 and draw.chance(0.15):  # it may be a permutation of axes
                return sorted(examples, key=lambda _: draw.between(0, 999))
            least = schema.get("minItems", min(1, len(examples)))
            most = min(schema.get("maxItems", math.inf), max(least, len(examples), _MOST_ITEMS))
            length = draw.choice(draw.between(least, most), min(max(least, len(examples)), most))
            items = [schema.get("items", {})] * length
        values: list[Any] = []
        for index, item in enumerate(items):
            like = examples[index % len(examples)] if examples else None
            values.append(self._value(item, like, others, default))
        return values

    def _integer(self, schema: Schema, seen: Sequence[int], others: Sequence[int]) -> int:
        """Draw a number. With no lower limit, it is under 1 only if the example or the default is."""
        draw, step = self._draw, int(schema.get("multipleOf", 1)) or 1
        most = math.ceil(schema["exclusiveMaximum"]) - 1 if "exclusiveMaximum" in schema else None
        most = math.floor(schema["maximum"]) if "maximum" in schema else most
        least = min([1, *seen]) if min([0, *seen]) == 0 else min([-4, *seen])
        least = least if most is None or least <= most else most - 8 * step
        least = math.floor(schema["exclusiveMinimum"]) + 1 if "exclusiveMinimum" in schema else least
        least = -(-math.ceil(schema.get("minimum", least)) // step) * step
        if most is not None:
            most = most // step * step
        percent = draw.between(0, 99)
        if percent < 20 and others:  # validators often ask for an equal number, a multiple or a divisor
            one, other = draw.choice(*others), draw.choice(*others)
            value = draw.choice(one, one, one * draw.between(2, 4), one * other, one + other)
            value = self._divisor(one) if draw.chance(0.45) else value
        elif percent < 30 and seen:
            value = draw.choice(*seen) * draw.choice(1, 1, 2, 3, draw.extent())
        elif percent < 40 and most is not None:
            value = draw.choice(least, most, most - step)
        elif least <= 0 and draw.chance(0.5):
            value = draw.choice(0, draw.between(max(least, -8), 4)) * step
        else:
            value = draw.extent() * step
            value = value if value >= least else least + value - step
        if value % step or value < least or (most is not None and value > most):
            return least if most is None else step * draw.between(least // step, max(least, most) // step)
        return value

    def _divisor(self, number: int) -> int:
        small = self._draw.choice(*(each for each in range(1, min(number, 64) + 1) if number % each == 0))
        return self._draw.choice(small, number // small)

    def _real(self, schema: Schema, seen: Sequence[float]) -> float:
        """Draw a number of about the example's size and with its sign, or else one within the limits."""
        draw = self._draw
        least = schema.get("minimum", schema.get("exclusiveMinimum"))
        most = schema.get("maximum", schema.get("exclusiveMaximum"))
        values = [(draw.choice(*seen or [1]) or draw.choice(0, 1)) * draw.choice(*_SCALES)]
        # Skip an extreme limit. It only means "any number", and would make a right kernel overflow its dtype.
        values += [
            each for each in (least, most) if each is not None and (not each or 1e-6 <= abs(each) <= 100)
        ]
        if least is not None and most is not None and most - least <= 200:
            values.append(least + (most - least) * draw.between(1, 99) / 100)
        value = draw.choice(values[0], *values)
        if step := schema.get("multipleOf"):
            return float(round(value / step) * step)
        return float(f"{value:.4g}")  # so that ids stay short


def _limits(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key not in {"anyOf", "oneOf"}}


def _has_numbers(value: object) -> bool:
    return any(True for _ in _numbers(value))


def _numbers(value: object) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for each in value:
            yield from _numbers(each)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield value
