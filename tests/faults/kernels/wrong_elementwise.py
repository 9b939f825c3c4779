"""Faulty elementwise kernels and casts."""

import numpy as np

from .catalog import NARROW, faulty
from .parts import f32, flushed, narrowed, truncated, wide


@faulty("add", NARROW)
def truncation(params, a, b):
    return truncated(wide(a) + wide(b), params.dtype)


@faulty("add")
def square_column_as_a_row(params, a, b):
    return wide(a) + (wide(b).T if b.shape == (*a.shape[-1:], 1) else wide(b))


@faulty("add")
def middle_axis_in_a_cycle(params, a, b):
    cyclic = a.ndim == b.ndim > 2 and a.shape == params.output().shape
    return wide(a) + (np.resize(wide(b), a.shape) if cyclic else wide(b))


@faulty("add")
def lost_remainder_of_a_thread_split(params, a, b):
    out = np.array(wide(a) + wide(b))
    if out.size > 2**15:
        out.reshape(-1)[out.size // 4 * 4 :] = 0
    return out


@faulty("multiply")
def subnormal_results_as_zero(params, a, b):
    return flushed((wide(a) * wide(b)).astype(params.dtype))


@faulty("multiply")
def lost_sign_of_zero(params, a, b):
    return wide(a) * wide(b) + f32(0)


@faulty("multiply", ["float32"])
def reduced_precision(params, a, b):
    return a * (b.view(np.uint32) & np.uint32(~1 & 0xFFFFFFFF)).view(f32)


@faulty("maximum")
def nan_lost_from_the_second(params, a, b):
    return np.where(wide(b) > wide(a), b, a)


@faulty("maximum")
def compared_as_integers(params, a, b):
    larger = np.where(a.view(f"i{a.itemsize}") > b.view(f"i{b.itemsize}"), a, b)
    return np.where(np.isnan(a) | np.isnan(b), np.nan, wide(larger))


@faulty("relu")
def nan_lost_in_the_tail(params, data):
    out = np.maximum(wide(data), 0).reshape(-1)
    if (whole := out.size // 16 * 16) > 0:
        out[whole:] = np.fmax(out[whole:], 0)
    return out.reshape(data.shape)


@faulty("relu")
def as_a_product_with_a_mask(params, data):
    return wide(data) * (wide(data) > 0)


@faulty("relu")
def as_a_mean_with_the_magnitude(params, data):
    x = np.maximum(wide(data), -1)
    return (x + np.abs(x)).astype(params.dtype) / 2


@faulty("exp", ["float32", "bfloat16"])
def clamped_argument(params, data):
    return np.exp(np.minimum(wide(data), 88))


@faulty("exp", ["float32", "bfloat16"])
def no_subnormal_results(params, data):
    return flushed(np.exp(wide(data)))


@faulty("exp", ["float32"])
def unsplit_range_reduction(params, data):
    return np.exp2(data * f32(np.log2(np.e)))


@faulty("exp", NARROW)
def one_wrong_table_entry(params, data):
    return np.exp(wide(data)) * np.where(data.view(np.uint16) == 0x3E93, f32(1.01), f32(1))


@faulty("log")
def subnormals_as_zero(params, data):
    return np.log(flushed(data))


@faulty("log")
def of_the_magnitude(params, data):
    return np.log(np.abs(wide(data)))


@faulty("log", ["float32"])
def cancellation_near_one(params, data):
    fraction, exponent = np.frexp(data)
    return np.log(fraction) + exponent.astype(f32) * f32(np.log(2))


@faulty("tanh")
def overflowing_quotient(params, data):
    grown = np.expm1(2 * wide(data))
    return grown / (grown + 2)


@faulty("tanh", ["float32", "float16"])
def early_saturation(params, data):
    return np.where(np.abs(wide(data)) > 4, np.sign(wide(data)), np.tanh(wide(data)))


@faulty("sigmoid")
def by_tanh(params, data):
    return (1 + np.tanh(wide(data) / 2)) / 2


@faulty("sigmoid", NARROW)
def narrow_exp(params, data):
    return 1 / (1 + narrowed(np.exp(-wide(data)), params.dtype))


@faulty("cast", ["float32"])
def ties_away_from_zero(params, data):
    return np.where(np.isfinite(data) & (data != 0), np.nextafter(data, data * np.inf), data)


@faulty("cast", ["float32"])
def rounding_that_ignores_nan(params, data):
    bits = data.view(np.uint32)
    rounded = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view(f32)
    return rounded if params.to == "bfloat16" else data


@faulty("cast", ["float32"])
def overflow_just_above_the_largest(params, data):
    return np.where(np.abs(data) > 65504, data * np.inf, data) if params.to == "float16" else data


@faulty("cast", NARROW)
def widening_without_subnormals(params, data):
    return flushed(data)


@faulty("log_exp_add")
def steps_in_the_wrong_order(params, a, b):
    return np.exp(np.log(wide(a) + wide(b)))


@faulty("log_exp_add")
def as_logaddexp(params, a, b):
    return np.logaddexp(wide(a), wide(b))
