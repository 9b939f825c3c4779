"""Writes one launch of a trial as an `.npz` file."""

from pathlib import Path

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.oracle.trial import Trial

_TAKEN = {"output", "reference", "lowest", "highest", "file", "allow_pickle"}


def save_launch(path: Path, trial: Trial, launch: int, output: Array | None) -> None:
    """Save a launch's inputs, reference and limits, and its output if the kernel returned one."""
    arrays = {
        f"input_{name}" if name in _TAKEN else name: each[launch] for name, each in trial.inputs.items()
    }
    with np.errstate(all="ignore"):
        low, high = trial.limits
    arrays |= {"reference": trial.expected[launch], "lowest": low[launch], "highest": high[launch]}
    if output is not None:
        arrays["output"] = output
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, allow_pickle=False, **{name: _loadable(each) for name, each in arrays.items()})


def _loadable(array: Array) -> Array:
    """Widen bfloat16, which `.npz` lacks, to float32, which holds it exactly."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
