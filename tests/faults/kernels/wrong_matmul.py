"""Faulty matrix products, fused and in int8 too."""

import numpy as np

from .catalog import EVERY, NARROW, faulty
from .parts import f32, in_own_dtype, narrowed, operands, product, truncated, wide


@faulty("matmul", EVERY)
def dropped_k_tail(params, a, b):
    a, b = operands(params, a, b)
    whole = params.k // 4 * 4 if params.k > 16 else params.k
    return a[..., :whole] @ b[..., :whole, :]


@faulty("matmul", EVERY)
def only_the_last_k_block(params, a, b):
    a, b = operands(params, a, b)
    start = (params.k - 1) // 2048 * 2048
    return a[..., start:] @ b[..., start:, :]


@faulty("matmul", EVERY)
def square_b_never_transposed(params, a, b):
    transpose_b = params.transpose_b and params.k != params.n
    return np.matmul(*operands(params.model_copy(update={"transpose_b": transpose_b}), a, b))


@faulty("matmul", EVERY)
def first_batch_of_b_only(params, a, b):
    a, b = operands(params, a, b)
    return a @ np.broadcast_to(b[(0,) * (b.ndim - 2)], b.shape)


@faulty("matmul", EVERY)
def batches_of_b_in_a_cycle(params, a, b):
    a, b = operands(params, a, b)
    return a @ np.resize(b, (*params.output().shape[:-2], *b.shape[-2:]))


@faulty("matmul", EVERY)
def rows_without_their_block_offset(params, a, b):
    a, b = operands(params, a, b)
    return a[..., np.arange(params.m) % 512, :] @ b


@faulty("matmul")
def zeros_skipped(params, a, b):
    a, b = operands(params, a, b)
    return np.where(a.any(-1, keepdims=True), a @ b, 0)


@faulty("matmul", NARROW)
def narrow_accumulator(params, a, b):
    return product(*operands(params, a, b), in_own_dtype(params.dtype))


@faulty("matmul", NARROW)
def rounding_between_k_blocks(params, a, b):
    a, b = operands(params, a, b)
    return narrowed(a[..., :512] @ b[..., :512, :], params.dtype) + a[..., 512:] @ b[..., 512:, :]


@faulty("matmul", NARROW)
def narrow_products(params, a, b):
    a, b = operands(params, a, b)
    return narrowed(a[..., :, :, None] * b[..., None, :, :], params.dtype).sum(-2)


@faulty("matmul", ["float32"])
def tf32_multiply(params, a, b):
    return np.matmul(*(truncated(each, "float16") for each in operands(params, a, b)))


@faulty("matmul", ["float32"])
def two_bfloat16_halves(params, a, b):
    a, b = operands(params, a, b)
    high_a, high_b = narrowed(a, "bfloat16"), narrowed(b, "bfloat16")
    low_a, low_b = (np.nan_to_num(narrowed(x, "bfloat16")) for x in (a - high_a, b - high_b))
    return high_a @ high_b + np.nan_to_num(high_a @ low_b + low_a @ high_b)


@faulty("matmul", ["bfloat16"])
def through_float16(params, a, b):
    return np.matmul(*(narrowed(each, "float16") for each in operands(params, a, b)))


@faulty("matmul", ["int8"])
def int16_accumulator(params, a, b):
    return np.matmul(*operands(params, a, b)).astype(np.int16)


@faulty("matmul", ["int8"])
def float32_accumulator(params, a, b):
    return product(*(each.astype(f32) for each in operands(params, a, b)))


@faulty("matmul", ["int8"])
def saturating_pairs(params, a, b):
    """Two products meet in 16 bits, which only -128 * -128 twice over can exceed."""
    a, b = operands(params, a, b)
    pairs = np.add.reduceat(a[..., :, :, None] * b[..., None, :, :], range(0, params.k, 2), -2)
    return pairs.clip(-32768, 32767).sum(-2)


@faulty("matmul", ["int8"])
def symmetric_range(params, a, b):
    return np.matmul(*operands(params, a, np.maximum(b, -127)))


@faulty("matmul_bias_relu")
def relu_before_the_bias(params, a, b, bias):
    return np.maximum(np.matmul(*operands(params, a, b)), 0) + wide(bias)


@faulty("matmul_bias_relu")
def square_bias_along_rows(params, a, b, bias):
    bias = wide(bias)[:, None] if params.m == params.n else wide(bias)
    return np.maximum(np.matmul(*operands(params, a, b)) + bias, 0)


@faulty("matmul_bias_relu")
def relu_in_every_k_block(params, a, b, bias):
    a, b = operands(params, a, b)
    first = a[..., :256] @ b[..., :256, :] + wide(bias)
    return np.maximum(np.maximum(first, 0) + a[..., 256:] @ b[..., 256:, :], 0)


@faulty("matmul_bias_relu")
def bias_without_its_block_offset(params, a, b, bias):
    return np.maximum(np.matmul(*operands(params, a, b)) + wide(bias)[np.arange(params.n) % 256], 0)
