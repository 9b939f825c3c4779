"""Which targets only a matrix can run, and which only a hand-written test."""

from opmatrix.base.errors import unknown
from opmatrix.machine.spelling import LIBRARY_KINDS, TVM_KINDS
from opmatrix.machine.target import Target

_THROUGH_TVM = {"mkl": "llvm -libs=mkl", "onednn": "llvm -libs=dnnl"}


def only_for_matrices(target: Target) -> str:
    """Why no TVM takes this target, if none does."""
    if target.kind in LIBRARY_KINDS:
        hint = _THROUGH_TVM.get(target.kind, "llvm")
        return f"{target.kind} is a backend for matrices, not a target of TVM's; a test can use {hint!r}"
    if target.kind not in TVM_KINDS and "/" not in target.kind:
        return unknown("target", target.kind, TVM_KINDS)
    if target.text("kernel"):
        return "-kernel chooses a matrix's schedule, and a test has its own; drop it"
    if target.kind == "cuda" and target.text("fast-math"):
        return "-fast-math is a flag for a matrix's nvcc, not an option of TVM's cuda; drop it"
    return ""


def only_for_tests(target: Target) -> bool:
    """Whether TVM may run it in a hand-written test, on a host where no backend of ours does."""
    return target.kind in TVM_KINDS and (target.kind not in {"llvm", "cuda"} or bool(target.words("libs")))
