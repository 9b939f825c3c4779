"""The sums of a convolution and of its two adjoints, in float64. Padding takes no part in them.

Images have their channels first, as in NCHW, and weights their output channels, as in OIHW.
"""

import math
from collections.abc import Iterable
from typing import Any

from ..lazy import np
from ..tensors import Reals
from ..window import Window

_MOST_PATCH_ELEMENTS = 2**20
"""The patches of one matrix product: enough for BLAS to be fast, and few enough to stay in the cache."""


def convolve(data: Reals, weight: Reals, window: Window, groups: int) -> Reals:
    images = data.reshape(len(data), groups, -1, *window.size)
    filters = weight.reshape(groups, -1, *weight.shape[1:])
    # The checks often fill a tensor with one number, as when they count terms.
    if one_weight := _is_uniform(weight):
        filters = filters[:, :1]
    # Uniform data can multiply the weights' sum, unless it is infinite and the weights' signs may differ.
    if _is_uniform(data) and (one_weight or not math.isinf(data.flat[0])):
        images, filters = images[:, :, :1], np.einsum("goi...->go...", filters)[:, :, None]
    sums = (_with_padding if any(window.padding) else _by_patches)(images, filters, window)
    if (copies := len(weight) // groups // filters.shape[1]) > 1:
        sums = sums.repeat(copies, 2)
    return sums.reshape(len(data), -1, *window.out_size)


def scatter(outputs: Reals, weight: Reals, window: Window, groups: int) -> Reals:
    """Compute the adjoint for the data: each output of the convolution is spread back over its window."""
    outputs = outputs.reshape(len(outputs), groups, -1, *window.out_size)
    filters = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    images = np.zeros((len(outputs), *filters.shape[:2], *window.size))
    for tap, reached, pixels in window.taps():
        part = _at(images, pixels)
        columns = _at(outputs, reached).reshape(*outputs.shape[:3], -1)
        part += (np.ascontiguousarray(_at(filters, tap)) @ columns).reshape(part.shape)
    return images.reshape(len(images), -1, *window.size)


def correlate(data: Reals, outputs: Reals, window: Window, groups: int) -> Reals:
    """Compute the adjoint for the weights: each tap sums its pixels times the outputs that they reach."""
    images, outputs = (
        np.moveaxis(each.reshape(len(each), groups, -1, *each.shape[2:]), 0, 2) for each in (data, outputs)
    )
    filters = np.zeros((*outputs.shape[:2], images.shape[1], *window.kernel))
    for tap, reached, pixels in window.taps():
        rows = _at(outputs, reached).reshape(*outputs.shape[:2], -1)
        _at(filters, tap)[...] = rows @ _at(images, pixels).reshape(*images.shape[:2], -1).mT
    return filters.reshape(-1, *filters.shape[2:])


def _at(values: Reals, index: Iterable[int | slice]) -> Reals:
    """Index the last axes."""
    whole: Any = ..., *index
    return np.asarray(values[whole])


def _is_uniform(values: Reals) -> bool:
    first = values.flat[0]
    if math.isnan(first):
        return bool(math.isnan(values.flat[-1]) and np.isnan(values).all())
    return bool(first == values.flat[-1] and (values == first).all())


def _with_padding(images: Reals, filters: Reals, window: Window) -> Reals:
    """Convolve with padding. Use real zeros, unless they are most of the work or meet a non-finite weight."""
    finite = np.isfinite(filters.sum((0, 1))).reshape(filters.shape[2], -1).all(1)  # by input channel
    if window.share_inside < 0.5 or not finite.any():
        return _by_taps(images, filters, window)
    if finite.all():
        return _by_patches(_padded(images, window), filters, window)
    sums = _by_patches(_padded(images.compress(finite, 2), window), filters.compress(finite, 2), window)
    sums += _by_taps(images.compress(~finite, 2), filters.compress(~finite, 2), window)
    return sums


def _padded(images: Reals, window: Window) -> Reals:
    inside = (slice(start, start + size) for start, size in zip(window.before, window.size, strict=True))
    padded = np.zeros((*images.shape[:3], *window.padded_size))
    _at(padded, inside)[...] = images
    return padded


def _by_taps(images: Reals, filters: Reals, window: Window) -> Reals:
    """Add up each tap's products with those pixels that it meets inside the image."""
    sums = np.zeros((len(images), *filters.shape[:2], *window.out_size))
    for tap, reached, pixels in window.taps():
        part = _at(sums, reached)
        columns = _at(images, pixels).reshape(*images.shape[:3], -1)
        part += (np.ascontiguousarray(_at(filters, tap)) @ columns).reshape(part.shape)
    return sums


def _by_patches(images: Reals, filters: Reals, window: Window) -> Reals:
    """Convolve an unpadded image as a matrix product over all taps, a few output rows at a time."""
    images = np.ascontiguousarray(images)
    kernel, steps = filters.shape[3:], images.strides[3:]
    height, *row = (
        (images.shape[3 + axis] - (kernel[axis] - 1) * window.dilation[axis] - 1) // window.stride[axis] + 1
        for axis in window.axes
    )
    strides = [steps[axis] * each[axis] for each in (window.dilation, window.stride) for axis in window.axes]
    shape, width = (*images.shape[:3], *kernel, height, *row), math.prod(row)
    patches = np.ndarray(shape, images.dtype, images, strides=(*images.strides[:3], *strides))
    matrices = filters.reshape(*filters.shape[:2], -1)
    sums = np.empty((len(images), *filters.shape[:2], height * width))
    rows = max(1, _MOST_PATCH_ELEMENTS * height // patches.size)
    for start in range(0, height, rows):
        part = _at(patches, [slice(start, start + rows), *[slice(None)] * len(row)])
        columns = part.reshape(*images.shape[:2], matrices.shape[2], -1)
        np.matmul(matrices, columns, out=sums[..., start * width : (start + rows) * width])
    return sums.reshape(*sums.shape[:3], height, *row)
