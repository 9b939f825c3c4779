"""These are 48 kernels with one fault each, and the right kernels that they are made from."""

from . import memory, right, shapes, state, values
from .catalog import FAULTY

__all__ = ["FAULTY", "memory", "right", "shapes", "state", "values"]
