"""Estimates how long a case takes on one core, and says which cases are large, or too large."""

from opmatrix.machine.host import Host
from opmatrix.machine.target import Cost
from opmatrix.matrix.model import Workload

LARGE_ELEMENTS = 2**25
_HEAVY_BYTES = 2**29
BYTES_PER_ELEMENT = 64
"""Inputs and references in float64, the shared buffers and a kernel's own copies all live at once."""
OF_MEMORY = " GiB of memory, and "
"""The words by which a report knows that an unavailable case was too big."""
_ELEMENTS = 20_000
"""How many elements the oracle makes, copies and compares in a millisecond."""
_DERIVED_MILLISECONDS, _DERIVED_ELEMENTS = 120, 1_000
"""The same for a bound that is derived from the reference, which also costs a fixed time. They are a
least-squares fit to the matrix `llm` in fast mode, on PyTorch and an AMD EPYC (Zen 3)."""
_LARGE_BYTES = 200_000
"""How many bytes of a large case's tensors take a millisecond, over all its launches."""
_PATIENT_BYTES, _PATIENT_PRODUCTS = 2**30, 2**32
"""How much of a case the default time limit is meant for."""
_MOST_PATIENCE = 30


def is_large(workload: Workload) -> bool:
    """Whether the case is checked in tiles, if its operator can be split."""
    return workload.elements > LARGE_ELEMENTS


def is_heavy(workload: Workload) -> bool:
    """Whether a launch takes so long that the case gets only a few, on ordinary numbers."""
    return workload.nbytes > _HEAVY_BYTES


def lacks_memory(workload: Workload, needed: int, host: Host, workers: int) -> str:
    """Says why so many bytes are too much for one of the host's workers, if they are."""
    if needed <= (allowed := host.memory_bytes // workers):
        return ""
    whole, tenths = divmod(-(-10 * needed >> 30), 10)
    who = "this host has" if workers == 1 else f"each of {workers} workers can have"
    remedy = "; use fewer workers" * (needed <= host.memory_bytes)
    has = f"{who} {10 * allowed // 2**30 / 10} GiB"
    return f"{workload.id} needs about {whole:,}.{tenths}{OF_MEMORY}{has}{remedy}"


def milliseconds(workload: Workload, cost: Cost) -> int:
    """Estimates a case's time in whole numbers, so that every machine gets the same estimate."""
    if is_large(workload):
        oracle = workload.nbytes // _LARGE_BYTES
    elif workload.derived_in:
        oracle = _DERIVED_MILLISECONDS + workload.elements // _DERIVED_ELEMENTS
    else:
        oracle = workload.elements // _ELEMENTS
    return int(cost.build + workload.products // cost.products + oracle)


def patience(workload: Workload) -> int:
    """Returns what the default time limit is multiplied by, so that a plain loop has time to finish."""
    return min(
        1 + max(workload.nbytes // _PATIENT_BYTES, workload.products // _PATIENT_PRODUCTS), _MOST_PATIENCE
    )
