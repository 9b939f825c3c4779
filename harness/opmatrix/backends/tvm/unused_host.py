"""Saves LLVM's optimiser the work on a GPU kernel's host code, where that code will never run."""

from typing import Any

import tvm


def with_unoptimised_host(target: Any) -> Any:
    """Return the target with a host at opt-level 0. TVM still generates and verifies the host's code."""
    if not tvm.runtime.enabled("llvm"):
        return target
    return target.with_host(tvm.target.Target({"kind": "llvm", "opt-level": 0}))
