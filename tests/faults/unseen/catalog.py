"""This module registers the kernels and lists the faulty ones."""

import inspect
from collections import namedtuple

import numpy as np

import opmatrix

Faulty = namedtuple("Faulty", ["target", "op"])
FAULTY = []
KERNELS = {}


def register(op, target, function, accepts):
    """Register a function as a kernel that rounds the function's result once, to the output's dtype."""
    wants_out = "out" in inspect.signature(function).parameters

    def filling(params, *inputs, out=None):
        if out is None:
            out = np.zeros(params.output().shape, params.output().dtype)
        with np.errstate(all="ignore"):
            out[...] = function(params, *inputs, out=out) if wants_out else function(params, *inputs)
        return out

    def returning(params, *inputs):
        return filling(params, *inputs)

    kernel = KERNELS[op, target] = filling if accepts else returning
    kernel.__doc__ = function.__doc__
    opmatrix.kernel(op, target=target, accepts=set(accepts))(kernel)


def faulty(op, *accepts):
    """Register a faulty kernel under a target that joins its operator's name and its own."""

    def decorate(function):
        target = f"unseen-{op}-{function.__name__}"
        register(op, target, function, accepts)
        FAULTY.append(Faulty(target, op))
        return function

    return decorate
