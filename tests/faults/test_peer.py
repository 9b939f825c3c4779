"""The scorer of `make faults PEER=1`."""

import numpy as np
import pytest

from faults import FAULTY
from opmatrix.api.registry import REGISTRY
from peer import failure

CONV2D = {"in_channels": 3, "size": 8, "out_channels": 4, "kernel": 3, "relu": True}


@pytest.mark.parametrize(
    ("op", "fault", "row"),
    [("conv2d", "no_relu", CONV2D), ("log", "of_the_magnitude", {"shape": 19})],
)
def test_the_peer_catches_a_gross_fault(op, fault, row):
    assert failure(op, f"{op}-{fault}", REGISTRY.operators[op].params(**row)) == "allclose"


def test_the_peer_misses_a_fault_that_only_a_nan_reveals():
    entry = next(each for each in FAULTY if each.target == "relu-nan_lost_in_the_tail")
    params = REGISTRY.operators["relu"].params(shape=19)
    assert not np.isnan(entry.kernel(params, np.full(19, np.nan, np.float32))).all()
    assert failure("relu", entry.target, params) == ""
