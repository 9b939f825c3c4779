"""The JSON Schema of a matrix file, for editors."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from opmatrix.api.registry import Operator
from opmatrix.api.targets import option_choices
from opmatrix.machine.cpus import ARCHS
from opmatrix.matrix.document import ANCHOR_KEYS, MatrixFile, TargetWithNeeds
from opmatrix.matrix.numbers import SEQUENCE
from opmatrix.matrix.within import Within

_TEXT = {"type": "string"}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _DocumentGenerator(_Generator):
    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        return _one_or_many(super().list_schema(schema)["items"])


def matrix_schema(operators: Mapping[str, Operator]) -> dict[str, Any]:
    models: list[type[BaseModel]] = [MatrixFile, TargetWithNeeds, Within]
    _, schema = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_DocumentGenerator
    )
    definitions = _linked(schema["$defs"])
    parameters: dict[str, Any] = {}
    suite = definitions["SuiteSection"]
    suite["properties"]["op"] |= {"enum": sorted(operators)}
    suite["allOf"] = []
    for name, operator in sorted(operators.items()):
        own = operator.params.model_json_schema(schema_generator=_Generator)
        definitions |= own.get("$defs", {})
        fields = {key: _or_as_text(field) for key, field in own["properties"].items()}
        parameters |= {key: {} for key in fields}
        definitions[f"{name}.row"] = _closed(fields | {"pinned": {"type": "boolean"}})
        columns = {key: {"$ref": f"#/$defs/{name}.row/properties/{key}"} for key in fields}
        shapes = {
            "workloads": _one_or_many(_reference(f"{name}.row")),
            "axes": _closed({key: _one_or_many(column) for key, column in columns.items()}),
        }
        suite["allOf"].append({"if": {"properties": {"op": {"const": name}}}, "then": {"properties": shapes}})
    definitions["TargetSpec"] = {
        "description": "As on TVM's command line, such as 'llvm -mcpu=haswell', or in its dict form.",
        "anyOf": [_TEXT, {"type": "object", "required": ["kind"], "properties": {"kind": _TEXT}}],
    }
    definitions["Sequence"] = _TEXT | {"pattern": SEQUENCE, "examples": ["9x14", "(3, 3)"]}
    definitions["Target"] = {"anyOf": [_reference("TargetSpec"), _reference("TargetWithNeeds")]}
    definitions["Filter"] = _closed(
        {
            "op": _one_or_many({"enum": sorted(operators)}),
            "target": _one_or_many(_reference("TargetSpec")),
            "kind": _one_or_many(_TEXT),
            "arch": _one_or_many(_TEXT | {"examples": list(ARCHS)}),
            "isa": _one_or_many(_TEXT | {"examples": option_choices("isa")}),
            "tvm": {"type": ["string", "number"], "description": "A version specifier, such as '<0.28'."},
            "cpu": _one_or_many(_TEXT | {"examples": ["avx512_bf16"]}),
            "versions": {"type": "object", "description": "A version specifier for each named library."},
            "traits": {"type": "object", "description": "The values of the operator's traits."},
            "kernel_name": _one_or_many(_TEXT),
            "matrix": _one_or_many(_TEXT),
            "reason": _TEXT,
            **parameters,
        }
    )
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        **definitions.pop("MatrixFile"),
        "title": "opmatrix matrix",
        "patternProperties": {ANCHOR_KEYS: {"description": "A place for anchors; otherwise ignored."}},
        "$defs": definitions,
    }


def _reference(name: str) -> dict[str, Any]:
    return {"$ref": f"#/$defs/{name}"}


def _or_as_text(field: dict[str, Any]) -> dict[str, Any]:
    """Lets a parameter that takes a list also take text such as `9x14` or `(3, 3)`."""
    if not any("array" in each.get("type", ()) for each in field.get("anyOf", [field])):
        return field
    notes = {key: value for key, value in field.items() if key in {"default", "description"}}
    rules = {key: value for key, value in field.items() if key not in notes}
    return notes | {"anyOf": [*rules.get("anyOf", [rules]), _reference("Sequence")]}


def _one_or_many(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _linked(value: Any) -> Any:
    """Replaces each `definition` mark that `document.py` leaves in the schema with a reference."""
    if isinstance(value, list):
        return [_linked(item) for item in value]
    if not isinstance(value, dict):
        return value
    rest = {key: _linked(item) for key, item in value.items() if key != "definition"}
    return rest | (_reference(value["definition"]) if "definition" in value else {})
