"""conv2d by oneDNN's convolution, in the layouts that it likes best."""

from typing import Any

import opmatrix

from ..libraries import as_nchw, described
from .definition import Conv2d


@opmatrix.library_kernel("conv2d", "onednn")
def conv2d(params: Conv2d, library: Any) -> Any:
    data, _, *bias, output = described(params, library)
    tensors = as_nchw(data, params.layout), _weights(params, library), *bias, as_nchw(output, params.layout)
    return library.convolution(tensors, params.stride, params.dilation, params.padding, params.relu)


def _weights(params: Conv2d, library: Any) -> Any:
    """As OIHW, or with an axis in front for the groups."""
    groups, (height, width) = params.groups, params.kernel
    extents = {"O": params.out_channels // groups, "I": params.in_channels // groups, "H": height, "W": width}
    if groups > 1:
        extents = {"G": groups} | extents
    stored = [axis for axis in ("GOIHW" if params.layout == "NCHW" else "HWIGO") if axis in extents]
    weights = library.tensor([extents[axis] for axis in stored], params.dtype)
    return weights.transpose(*map(stored.index, extents))
