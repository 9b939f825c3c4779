"""Estimates how long a case takes on one core, to balance shards and to weigh an audit's findings.

The rates are least-squares fits to the times of the bundled matrices on an AMD EPYC (Zen 3). A real
GPU's haven't been measured.
"""

from typing import NamedTuple

from opmatrix.matrix.model import Case


class _Rates(NamedTuple):
    build: int
    """Milliseconds to compile the kernel, and for the launches that take no time of their own."""
    products: int
    """Multiplications in a millisecond, over all launches and their references."""


_RATES = {"llvm": _Rates(140, 2_000_000), "cuda": _Rates(880, 7_000_000), "opencl": _Rates(480, 500_000)}
_COMPILED_ALREADY = _Rates(12, 7_000_000)
_EMULATED = _Rates(210, 5_000)
_ELEMENTS = 20_000
"""Made, copied and compared in a millisecond."""


def milliseconds(case: Case, emulated: bool = False) -> int:
    """In whole numbers, so that every machine gets the same."""
    rates = _EMULATED if emulated else _RATES.get(case.declared.target.kind, _COMPILED_ALREADY)
    return rates.build + case.workload.products // rates.products + case.workload.elements // _ELEMENTS
