"""The quantised products and the indexing operators: their ids, their conventions, and their checks."""

import numpy as np
import pytest
from opmatrix.ops.gather.definition import Gather
from opmatrix.ops.ranking.definition import Argmax, TopK
from opmatrix.ops.scaled_matmul.definition import ScaledMatmul
from opmatrix.ops.weight_only_matmul.definition import WeightOnlyMatmul
from pydantic import ValidationError

import quantized_kernels as right
from judging import checks, fast_workloads, findings, judge, make_trials
from workspace import expand_file

MKN = {"m": 3, "k": 75, "n": 5}
MXFP4 = MKN | {"dtype": "e2m1", "a_scaling": [1, 32], "scale_dtype": "e8m0"}


@pytest.mark.parametrize(
    ("params", "label"),
    [
        (ScaledMatmul(**MKN, b_scaling=" Row", bias=True), "m3-k75-n5-per_tensor_row-bias-to_fp32"),
        (ScaledMatmul(**MKN, b_dtype="e5m2", out_dtype="bf16"), "m3-k75-n5-per_tensor-to_bf16-b_e5m2"),
        (ScaledMatmul(**MXFP4), "m3-k75-n5-per_1x32_e8m0-to_fp32"),
        (WeightOnlyMatmul(**MKN, weight_dtype="s4", group=32, zero_points=True), "m3-k75-n5-int4-g32-zp"),
        (Gather(shape=[3, 4], index_shape=[], axis=-1, negative=True), "3x4-axis1-byscalar-negative"),
        (Argmax(shape=[3, 4], ties="first", keepdims=True), "3x4-axis1-first-keepdims"),
        (TopK(shape=9, k=2, index_dtype="i32"), "k2-9-axis0-i32"),
    ],
)
def test_labels_are_stable_and_normal_forms_survive_json(params, label):
    assert params.label() == label
    assert params.model_validate_json(params.model_dump_json()) == params


@pytest.mark.parametrize(
    ("operator", "row", "message"),
    [
        (ScaledMatmul, MKN | {"a_scaling": 128}, r"a block's \[rows, columns\]"),
        (ScaledMatmul, MKN | {"a_scaling": [0, 32]}, r"a block's \[rows, columns\]"),
        (ScaledMatmul, MKN | {"b_dtype": "int8"}, "either both operands are int8 or neither is"),
        (ScaledMatmul, MKN | {"dtype": "int8", "k": 2**17}, "can overflow int32"),
        (ScaledMatmul, MKN | {"dtype": "bf16"}, "its dtype can't be bfloat16"),
        (WeightOnlyMatmul, MKN | {"zero_points": True, "offsets": True}, "choose one"),
        (Gather, {"shape": 2**31 + 1, "index_shape": 1, "index_dtype": "int32"}, "int32 can't index"),
        (TopK, {"shape": [9, 3], "k": 4}, "k is 4, but the axis 1 has only 3 elements"),
    ],
)
def test_an_impossible_row_is_refused(operator, row, message):
    with pytest.raises(ValidationError, match=message):
        operator(**row)


def test_a_filter_may_name_a_dtype_that_only_other_operators_have(tmp_path):
    suites = f"[{{op: scaled_matmul, workloads: {MKN}}}, {{op: relu, workloads: {{shape: 1}}}}]"
    entry = "{where: {dtype: float32}, subnormals: flush, reason: by design}"
    (tmp_path / "m.yaml").write_text(f"targets: llvm\nsuites: {suites}\nnumerics: [{entry}]\n")
    assert len(expand_file(tmp_path / "m.yaml")[0].cases) == 2


def test_unsigned_weights_have_their_zero_in_the_middle():
    params = WeightOnlyMatmul(m=1, k=3, n=1, group=2, offsets=True)
    weights = params.dequantized(np.array([[0, 8, 15]]), np.array([[2.0, 3]]), np.array([[0.5, -1]]))
    assert weights.tolist() == [[-15.5, 0.5, 20]]


def test_a_nan_is_the_greatest_element():
    data = np.array([np.inf, np.nan, 1, np.nan])
    assert Argmax(shape=4, ties="first").reference(data) == 1
    assert TopK(shape=4, k=3, ties="first").reference(data)[1].tolist() == [1, 3, 0]


@pytest.mark.parametrize("op", right.RIGHT)
def test_each_usual_design_passes_on_fast_modes_small_workloads(op):
    """No library here has scales for blocks or MXFP4, so this is where those forms run."""
    small = [it for name, it in fast_workloads("llm") if name == op and max_size(it) < 2**16]
    assert len(small) >= 7
    for params in small:
        for trial in (it for check in checks(params) for it in make_trials(check, params, "", 0, 0.0)):
            for design, kernel in right.RIGHT[op].items():
                assert not judge(trial, kernel, params), (design, params)


def max_size(params):
    return max(each.size for each in (*params.inputs().values(), *params.named_outputs().values()))


def reuses_the_scale_of_the_last_whole_block(params, a, b, a_scale, b_scale):
    return right.scales_last(params, a, b, a_scale[:, [0, 1, 1]], b_scale)


def takes_a_nan_scale_for_infinity(params, a, b, *scales):
    return right.scales_first(
        params, a, b, *(np.nan_to_num(it.astype(right.F32), nan=np.inf) for it in scales)
    )


def takes_the_last_of_ties(params, data):
    return right.argmax(params.model_copy(update={"ties": "any"}), data)


def compares_in_float16(params, data):
    return right.argmax(params, data.astype(np.float16))


def hides_each_choice_under_minus_infinity(params, data):
    data, values, places = data.copy(), [], []
    for _ in range(params.k):
        places.append(data.argmax())
        values.append(data[places[-1]])
        data[places[-1]] = -np.inf
    return np.array(values), np.array(places)


@pytest.mark.parametrize(
    ("kernel", "params"),
    [
        (reuses_the_scale_of_the_last_whole_block, ScaledMatmul(**MXFP4)),
        (takes_a_nan_scale_for_infinity, ScaledMatmul(**MXFP4)),
        (
            right.dequantising(lambda code, scale, point, _: (code - point - 1) * scale),
            WeightOnlyMatmul(**MKN, dtype="bf16", weight_dtype="uint8", group=32, zero_points=True),
        ),
        (
            lambda params, data, indices: data[indices.astype(np.uint16)],
            Gather(shape=[70000, 2], index_shape=9),
        ),
        (takes_the_last_of_ties, Argmax(shape=1031, ties="first")),
        (compares_in_float16, Argmax(shape=37)),
        (hides_each_choice_under_minus_infinity, TopK(shape=37, k=2)),
    ],
)
def test_a_typical_fault_is_caught(kernel, params):
    assert next(findings(kernel, params), None)
