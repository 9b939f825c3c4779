"""Reads the numerics that a matrix, a kernel, a backend or a device declares."""

from collections.abc import Mapping

from opmatrix.base.errors import InputError, Location
from opmatrix.base.numerics import Declaration, Numerics
from opmatrix.matrix.document import Choices, NumericsSection
from opmatrix.matrix.yaml_tree import as_yaml


def declaration_of(section: NumericsSection, bundled: bool) -> Declaration:
    numerics = Numerics(**section.model_dump(include=set(Choices.model_fields), exclude_none=True))
    if not numerics:
        message = f"these numerics allow nothing; give one of {', '.join(Choices.model_fields)}"
        raise InputError(message, section.source.where)
    return Declaration(numerics, section.reason, section.source.where, bundled)


def read_declared(given: Mapping[str, object], where: Location, by: str) -> NumericsSection:
    """Validate numerics that are declared in Python. The default reason says that `by` declares them."""
    return NumericsSection.model_validate(as_yaml({"reason": f"{by} declares it", **given}, where))


def read_device_numerics(given: Mapping[str, object]) -> Declaration:
    section = read_declared(given, Location("the device"), "its session")
    if section.where or section.unless:
        raise InputError("the numerics of a Built are for one workload, so they take no 'where' or 'unless'")
    return declaration_of(section, bundled=True)
