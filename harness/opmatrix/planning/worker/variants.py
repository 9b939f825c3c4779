"""Turns rows of parameters into workloads for the shrinker, and workloads into their shortest rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY, Kernel, KernelKey, Operator
from opmatrix.matrix import workloads
from opmatrix.matrix.model import Variant


def describe(key: KernelKey, params: str) -> tuple[Variant, dict[str, list[object]]]:
    """Returns a workload with its shortest row, and the values that the schema lists for each parameter."""
    operator = REGISTRY.operators[key.op]
    schema = operator.params.model_json_schema()
    named = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    choices = {
        name: named.get(field.get("$ref"), field).get("enum", [])
        for name, field in schema["properties"].items()
    }
    return _variant(operator, operator.params.model_validate_json(params)), choices


def variants(key: KernelKey, rows: Sequence[Mapping[str, Any]]) -> list[Variant]:
    return list(_possible(REGISTRY.operators[key.op], REGISTRY.kernels.get(key), rows))


def _possible(
    operator: Operator, kernel: Kernel | None, rows: Sequence[Mapping[str, Any]]
) -> Iterator[Variant]:
    for row in rows:
        # An operator that was written for sensible rows may refuse a blind guess by any exception.
        with suppress(Exception):
            params = operator.params.model_validate_json(json.dumps(row))
            if kernel is None or kernel.supports is None or kernel.supports(params):
                yield _variant(operator, params)


def _variant(operator: Operator, params: Params) -> Variant:
    def means_the_same(row: Mapping[str, Any]) -> bool:
        with suppress(Exception):
            return operator.params.model_validate_json(json.dumps(row)) == params
        return False

    row = everything = params.model_dump(mode="json")
    for key in everything:
        if means_the_same(shorter := {name: value for name, value in row.items() if name != key}):
            row = shorter
    spelled = row
    for key, value in row.items():
        if value and isinstance(value, list) and means_the_same(shorter := spelled | {key: value[0]}):
            spelled = shorter
    return Variant(workloads.describe(operator, params), row, spelled)
