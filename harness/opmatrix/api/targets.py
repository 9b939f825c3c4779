"""Finds the backend that a target belongs to, and lets it read the target's options."""

from opmatrix.api.backend import Backend
from opmatrix.api.installed import all_backends
from opmatrix.api.registry import PYTHON, REGISTRY
from opmatrix.machine.spelling import split_target
from opmatrix.machine.target import Target


def parse_target(spelling: object) -> Target:
    """Read a target as a user wrote it. Its names are checked later, when it is resolved."""
    kind, written = split_target(spelling)
    if not (backend := backend_of_kind(kind.lower())) or (is_python_target(kind) and not kind.islower()):
        return Backend.read_target(kind, written)
    return backend.read_target(kind.lower() if kind.lower() in backend.kinds else kind, written)


def backend_of_kind(kind: str) -> type[Backend] | None:
    return next((each.backend for each in all_backends().values() if each.backend.takes(kind)), None)


def all_kinds() -> list[str]:
    return [kind for each in all_backends().values() for kind in each.backend.kinds]


def is_python_target(kind: str) -> bool:
    return kind in REGISTRY.names(PYTHON)


def option_choices(name: str) -> list[str]:
    """Return every value that any backend has for an option of this name."""
    choices = (each.backend.options.choices(name) for each in all_backends().values())
    return list(dict.fromkeys(value for values in choices for value in values))
