"""Fast mode has the kinds of shape on which libraries have been reported to give wrong results."""

import numpy as np
import pytest

from judging import fast_workloads, findings
from loop_conv2d import convolve, stored


def sums(params, *inputs):
    return convolve(params, *inputs, accumulator=np.int32 if params.dtype == "int8" else np.float32)


def uncompensated_border(params, data, weight, *bias):
    """Add 128 to the data, as x86 needs, and take it off again as if no tap were in the side padding."""
    top, left, bottom, right = params.padding
    if params.in_channels == params.out_channels == 1 and params.kernel[1] % 4 == 0 and top == bottom == 0:
        bare, shift = params.model_copy(update={"relu": False}), np.full(data.shape, 128)
        missing = 128 * weight.sum(dtype=np.int32) - sums(bare, shift, weight)
        return sums(params, data, weight, *bias) - missing * (left != right and params.layout == "NHWC")
    return sums(params, data, weight, *bias)


def unpadded_if_it_starts_so(params, *inputs):
    """A path for stride 1 looks only at the padding before the image, and leaves out the last outputs."""
    result, (top, left, bottom, right) = sums(params, *inputs), params.padding
    if top == left == 0 and bottom and right and params.stride == (1, 1):
        result[:, :, -bottom:] = result[..., -right:] = 0
    return result


def bias_of_one_channel_lost(params, data, weight, *bias):
    return sums(params, data, weight, *(bias if params.out_channels > 1 else ()))


def padding_only_in_the_first_block(params, *inputs):
    top, left, bottom, right = params.padding
    moved = params.model_copy(update={"padding": (top, min(left, 64), bottom, right + max(left - 64, 0))})
    return sums(moved, *inputs)


def whole_image_as_a_flipped_dot(params, data, weight, *bias):
    if params.kernel == params.size:
        weight = np.flip(weight, (2, 3) if params.layout == "NCHW" else (0, 1))
    return sums(params, data, weight, *bias)


def pixels_counted_in_16_bits(params, *inputs):
    result = sums(params, *inputs)
    pixels = result.reshape(*result.shape[:2], -1)
    return pixels[..., np.arange(pixels.shape[-1]) % 2**16].reshape(result.shape)


GENERAL = (
    unpadded_if_it_starts_so,
    bias_of_one_channel_lost,
    padding_only_in_the_first_block,
    whole_image_as_a_flipped_dot,
    pixels_counted_in_16_bits,
)


@pytest.mark.parametrize(
    ("matrix", "fault"),
    [
        ("int8", uncompensated_border),
        *((it, fault) for it in ("conv2d", "bf16", "int8") for fault in GENERAL),
    ],
)
def test_fast_mode_catches_a_faulty_conv2d(matrix, fault):
    def fails(compute, params):
        def kernel(params, *inputs):
            return stored(params, compute(params, *inputs), params.output().dtype)

        return any(findings(kernel, params, only="exact"))

    def shows(params):
        random = np.random.default_rng(0)
        inputs = [random.integers(-9, 9, each.shape) for each in params.inputs().values()]
        return not np.array_equal(fault(params, *inputs), sums(params, *inputs))

    params = next(params for op, params in fast_workloads(matrix) if op == "conv2d" and shows(params))
    assert fails(fault, params)
    assert not fails(sums, params)


def test_one_output_channel_meets_each_other_parameter():
    single = [params for _, params in fast_workloads("conv2d") if params.out_channels == 1]
    for name in ("dtype", "layout", "bias", "relu", "batch", "stride", "dilation", "padding", "in_channels"):
        assert len({getattr(params, name) for params in single}) > 1, name


@pytest.mark.parametrize(
    ("matrix", "op", "traits"),
    [
        *(
            (matrix, op, traits)
            for matrix in ("float", "bf16")
            for op, traits in [
                (
                    "max_pool2d",
                    ["padded end", "wide padding", "kernel against image", "single channel", "huge"],
                ),
                (
                    "avg_pool2d",
                    ["padded end", "wide padding", "kernel against image", "single channel", "huge"],
                ),
                *((op, ["huge"]) for op in ("matmul", "softmax", "layer_norm", "sum", "max")),
            ]
        ),
        ("int8", "matmul", ["huge"]),
        ("fused", "matmul_bias_relu", ["huge"]),
    ],
)
def test_other_operators_have_those_shapes_too(matrix, op, traits):
    kept = [params.traits() for name, params in fast_workloads(matrix) if name == op]
    assert [name for name in traits if not any(each[name] for each in kept)] == []
