"""Makes the trial for a workload in which some tensor has no elements."""

from collections.abc import Iterator

import numpy as np

from opmatrix.api.dtypes import FLOAT32
from opmatrix.oracle.maker import TrialMaker
from opmatrix.oracle.trial import Trial, ulp
from opmatrix.oracle.values import signs

_SCALING_ULPS = 2
"""An input that is multiplied by a constant is rounded with the constant, and again with the product."""


def trials(make: TrialMaker) -> Iterator[Trial]:
    """Yield the only trial. A non-empty output holds what remains without the empty input, such as a bias."""
    shapes = make.shapes(1).items()
    inputs = make.stored(
        {name: make.random.integers(1, 9, it) * signs(it, make.random) for name, it in shapes}
    )
    expected = make.reference(inputs) if make.output.size else np.zeros((1, *make.output.shape))
    yield make.trial("", inputs, expected, _SCALING_ULPS * ulp(expected, FLOAT32) * (expected % 1 > 0))
