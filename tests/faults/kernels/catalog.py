"""Registers each kernel as a target of its own, and keeps the list."""

import json
import os
from dataclasses import dataclass

import numpy as np

import opmatrix

FLOATS = ("float32", "float16", "bfloat16")
EVERY = (*FLOATS, "int8")
NARROW = ("float16", "bfloat16")
DECLARED = json.loads(os.environ.get("FAULT_SCORE_NUMERICS", "[]"))
"""The numerics that every kernel declares, which `score.py --numerics` sets."""


@dataclass(frozen=True)
class Entry:
    target: str
    op: str
    kernel: object
    dtypes: tuple = FLOATS
    """Those in which a faulty kernel is wrong. It takes no others."""
    fenced: bool = False
    """Its fault shows only in fenced buffers."""


FAULTY, RIGHT = [], []


def faulty(op, dtypes=FLOATS, *, fenced=False):
    def register(function):
        target = f"{op}-{function.__name__}"
        FAULTY.append(Entry(target, op, _registered(op, target, function, dtypes), dtypes, fenced))
        return function

    return register


def right(op, target, function):
    RIGHT.append(Entry(target, op, _registered(op, target, function)))


def _registered(op, target, function, dtypes=EVERY):
    """The function may leave its result unrounded."""

    @opmatrix.kernel(op, target, supports=lambda params: params.dtype in dtypes, numerics=DECLARED)
    @np.errstate(all="ignore")
    def kernel(params, *inputs):
        return np.asarray(function(params, *inputs)).astype(params.output().dtype)

    return kernel
