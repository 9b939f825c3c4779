"""log_softmax's reference. It has softmax's parameters and traits."""

from typing import Any

import opmatrix

from ..lazy import np
from ..normalize.definition import AlongAxis
from ..tensors import Reals


@opmatrix.operator("log_softmax")
class LogSoftmax(AlongAxis):
    """The logarithm of the softmax of `data` along `axis`."""

    def reference(self, data: Reals) -> Any:
        shifted = data - data.max(self.axis, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(self.axis, keepdims=True))
