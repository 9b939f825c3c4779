"""The words for padding, held to the `onnx` package's reference evaluator and shape inference."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, shape_inference
from onnx.reference import ReferenceEvaluator
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.pool.definition import AvgPool2d, MaxPool2d
from pydantic import ValidationError

# The width has other numbers than the height, so that swapped axes would show.
WINDOWS = [
    {
        "size": (size, size + 3),
        "kernel": (kernel, 5 - kernel),
        "stride": (stride, 4 - stride),
        "dilation": dilation,
    }
    for size, kernel, stride, dilation in itertools.product((7, 8), (1, 2, 3, 4), (1, 2, 3), ((1, 1), (2, 3)))
]
both_words = pytest.mark.parametrize("word", ["SAME_UPPER", "SAME_LOWER"])


def node(op_type, inputs, word, window):
    attributes = {
        "kernel_shape": window["kernel"],
        "strides": window["stride"],
        "dilations": window["dilation"],
    }
    return helper.make_node(op_type, inputs, ["y"], auto_pad=word, **attributes)


def integers(*shape):
    return np.random.default_rng(0).integers(-99, 99, shape).astype(np.float64)


@both_words
def test_conv2d(word):
    for window in WINDOWS:
        data, weight = integers(1, 2, *window["size"]), integers(3, 2, *window["kernel"])
        [expected] = ReferenceEvaluator(node("Conv", ["x", "w"], word, window)).run(
            None, {"x": data, "w": weight}
        )
        actual = Conv2d(in_channels=2, out_channels=3, padding=word, **window).reference(data, weight)
        np.testing.assert_array_equal(actual, expected, strict=True, err_msg=str(window))


@both_words
@pytest.mark.parametrize(("op_type", "operator"), [("AveragePool", AvgPool2d), ("MaxPool", MaxPool2d)])
def test_pools(word, op_type, operator):
    """ONNX's shape inference gives every size, and its evaluator gives the values, with two exceptions.

    The evaluator makes the padding negative if the stride outruns the kernel, so those values are left out.
    Its strided or dilated MaxPool gets SAME_LOWER wrong, so that is taken as SAME_UPPER's mirror image.
    """
    compared = 0
    for window in WINDOWS:
        data, params = integers(1, 2, *window["size"]), operator(channels=2, padding=word, **window)
        pool = node(op_type, ["x"], word, window)
        graph = helper.make_graph(
            [pool], "g", [helper.make_tensor_value_info("x", TensorProto.DOUBLE, data.shape)], []
        )
        [inferred] = shape_inference.infer_shapes(helper.make_model(graph), strict_mode=True).graph.value_info
        assert params.output().shape == tuple(each.dim_value for each in inferred.type.tensor_type.shape.dim)
        assert operator(channels=2, padding=word, ceil_mode=True, **window).out_size == params.out_size
        outruns = any(np.greater(window["stride"], params.window.kernel_extent))
        if not outruns:
            mirror = (2, 3) if (op_type, word) == ("MaxPool", "SAME_LOWER") else ()
            evaluator = ReferenceEvaluator(node(op_type, ["x"], "SAME_UPPER", window) if mirror else pool)
            expected = np.flip(evaluator.run(None, {"x": np.flip(data, mirror)})[0], mirror)
            np.testing.assert_allclose(params.reference(data), expected, atol=1e-12, err_msg=str(window))
            compared += 1
    assert compared == 28


@pytest.mark.parametrize(
    ("word", "padding"), [("SAME", (1, 1, 1, 1)), ("same_upper", (0, 0, 1, 1)), ("SAME_LOWER", (1, 1, 0, 0))]
)
def test_the_words_differ_at_stride_2(word, padding):
    assert MaxPool2d(channels=1, size=8, kernel=3, stride=2, padding=word).padding == padding


def test_an_unknown_word_is_told_whose_same_it_is():
    with pytest.raises(ValidationError, match="TOPI's SAME differs from TensorFlow's at stride 2"):
        MaxPool2d(channels=1, size=8, kernel=3, padding="SAME_TF")
