"""Lets a trial put off its reference until an output has to be compared with it."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from opmatrix.api.arrays import Array

_FLOAT64_BYTES = 8


class Deferred:
    """A float64 array that is computed when it is first needed."""

    def __init__(self, shape: tuple[int, ...], compute: Callable[[], Array | float], name: str = "") -> None:
        self.shape, self._compute, self.name = shape, compute, name
        self.nbytes = _FLOAT64_BYTES * math.prod(shape)

    @cached_property
    def value(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._compute())


def allow_deferred(record: type, *fields: str) -> None:
    """Let these fields of a dataclass be given a `Deferred`. They still read as arrays."""
    for field in fields:
        setattr(record, field, property(partial(_read, field), partial(_write, field)))


def _read(field: str, instance: object) -> Array:
    given: Array | Deferred = vars(instance)[field]
    return given.value if isinstance(given, Deferred) else given


def _write(field: str, instance: object, value: Array | Deferred) -> None:
    vars(instance)[field] = value
