"""The checks of casts to and from the floats of 8 and 4 bits."""

import numpy as np
import pytest
from opmatrix.ops.elementwise.definition import Cast

from judging import checks, findings, make_trials
from opmatrix.api.arrays import bits
from opmatrix.api.dtypes import DTYPES
from opmatrix.base.checks import Check

E4M3, E5M2, E8M0, E2M1 = "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn"


def right(params, data):
    limit = DTYPES[params.to].largest if params.saturate else np.inf
    return data.astype("f4").clip(-limit, limit).astype(params.to)


@pytest.mark.parametrize("dtype", Cast.dtypes)
def test_the_casts_of_ml_dtypes_pass(dtype):
    for to, saturate in [(E4M3, 0), (E4M3, 1), (E5M2, 0), (E5M2, 1), (E2M1, 0), ("float16", 0)]:
        if to != dtype:
            assert not list(findings(right, Cast(shape=1031, dtype=dtype, to=to, saturate=saturate)))


def through_float16(params, data):
    return right(params, data.astype("f2"))


def other_overflow(params, data):
    return right(params.model_copy(update={"saturate": not params.saturate}), data)


def overflows_at_the_tie(params, data):
    return right(params, np.where(np.abs(data) >= 464, np.nan, data))


def saturates_nan(params, data):
    return right(params, np.fmin(data, 448))


def keeps_infinity(params, data):
    return np.where(np.isinf(data), data.astype(params.to), right(params, data))


def ties_away(params, data):
    return right(params, np.where(np.isfinite(data), data * np.float32(1 + 2**-23), data))


def top_exponent_is_special(params, data):
    return right(params, np.where(bits(data) & 0x78 == 0x78, np.nan, data.astype("f4")))


def shifts_the_exponent(params, data):
    return (bits(data).astype("u4") << 23).view("f4")


@pytest.mark.parametrize(
    ("kernel", "row", "caught"),
    [
        (through_float16, {"to": E4M3}, "wrong on halfway inputs"),
        (through_float16, {"to": E5M2, "saturate": True}, "wrong on halfway inputs"),
        (other_overflow, {"to": E4M3}, "should be NaN on extreme inputs"),
        (other_overflow, {"to": E4M3, "saturate": True}, "wrong on extreme inputs"),
        (other_overflow, {"to": E5M2}, "should be infinite on infinite inputs"),
        (overflows_at_the_tie, {"to": E4M3}, "wrong on extreme inputs"),
        (saturates_nan, {"to": E4M3, "saturate": True}, "should be NaN on NaN inputs"),
        (keeps_infinity, {"to": E5M2, "saturate": True}, "wrong on infinite inputs"),
        (ties_away, {"to": E2M1}, "wrong on halfway inputs"),
        (top_exponent_is_special, {"dtype": E4M3}, "wrong on normal inputs"),
        (shifts_the_exponent, {"dtype": E8M0}, "should be NaN on NaN inputs"),
    ],
)
def test_a_faulty_cast_fails(kernel, row, caught):
    assert any(caught in each.summary for each in findings(kernel, Cast(shape=33, **row)))


@pytest.mark.parametrize(("dtype", "size"), [(E4M3, 1), (E5M2, 7), (E8M0, 1), (E2M1, 1), ("bfloat16", 4096)])
def test_exhaustive_has_every_bit_pattern(dtype, size):
    params = Cast(shape=size, dtype=dtype, to="float16" if size < 256 else E4M3)
    assert Check.EXHAUSTIVE in checks(params)
    given = [bits(each.inputs["data"]).ravel() for each in make_trials(Check.EXHAUSTIVE, params, "", 0)]
    assert len(np.unique(np.concatenate(given))) == 2 ** DTYPES[dtype].bits


def test_float32_inputs_lie_on_and_beside_every_tie():
    *_, trial = make_trials(Check.SPECIAL, Cast(shape=7, to=E4M3), "", 0)
    numbers = np.append(np.arange(127, dtype="u1").view(E4M3).astype("f4"), np.float32(480))
    ties = (numbers[1:] + numbers[:-1]) / 2
    for side in 0, ties, np.inf:
        assert np.isin([np.nextafter(ties, side), -np.nextafter(ties, side)], trial.inputs["data"]).all()


def test_the_json_of_an_older_cast_has_no_new_key():
    assert Cast(shape=3, to="bf16").model_dump_json() == '{"dtype":"float32","shape":[3],"to":"bfloat16"}'
