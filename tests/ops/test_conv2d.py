import itertools
import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.conv2d.llvm import Tile, choose_tile, conv2d, schedule
from opmatrix.ops.convolution import reference

from judging import findings
from loop_conv2d import convolve, stored
from opmatrix.base.checks import Check
from opmatrix.base.project import bundled
from strategies import convolutions
from workspace import expand_file


def normal_inputs(params):
    generator = np.random.default_rng(0)
    return [generator.normal(size=tensor.shape) for tensor in params.inputs().values()]


@given(convolutions())
def test_the_reference_agrees_with_sliding_windows(params):
    inputs = normal_inputs(params)
    expected = stored(params, convolve(params, *inputs, accumulator=np.float64), np.float64)
    np.testing.assert_allclose(params.reference(*inputs), expected, rtol=0, atol=1e-12, strict=True)


def term_by_term(params, data, weight, bias=None):
    """A tap that falls in the padding adds nothing, whatever its weight."""
    if params.layout == "NHWC":
        data, weight = np.moveaxis(data, 3, 1), weight.transpose(3, 2, 0, 1)
    sums = np.zeros((params.batch, params.out_channels, *params.out_size))
    for output, tap in itertools.product(np.ndindex(params.out_size), np.ndindex(params.kernel)):
        place = np.multiply(output, params.stride) + np.multiply(tap, params.dilation) - params.padding[:2]
        if ((place >= 0) & (place < params.size)).all():
            pixels = data[..., *place].reshape(params.batch, params.groups, 1, -1)
            terms = pixels * weight[..., *tap].reshape(params.groups, -1, weight.shape[1])
            sums[..., *output] += terms.sum(3).reshape(params.batch, -1)
    sums += 0 if bias is None else bias[:, None, None]
    return stored(params, np.maximum(sums, 0) if params.relu else sums, np.float64)


@given(convolutions(), st.data())
def test_the_reference_spreads_nan_and_infinity_as_its_terms_do(params, choices):
    inputs = normal_inputs(params)
    for array in inputs:
        number = choices.draw(st.sampled_from([np.nan, np.inf, -np.inf, 0, 1]))
        places = choices.draw(st.none() | st.lists(st.integers(0, array.size - 1), max_size=3))
        array.flat[slice(None) if places is None else places] = number
    with np.errstate(all="ignore"), mock.patch.object(reference, "_MOST_PATCH_ELEMENTS", 200):
        got, expected = params.reference(*inputs), term_by_term(params, *inputs)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-12, strict=True)


@pytest.mark.parametrize("padding", ["SAME", "VALID", 2, (1, 2), (0, 1, 2, 3)])
def test_padding_means_what_it_does_in_topi(padding):
    from tvm.topi.nn.utils import get_pad_tuple

    params = Conv2d(
        in_channels=1, size=20, out_channels=1, kernel=(4, 2), dilation=(1, 5), stride=2, padding=padding
    )
    assert params.padding == get_pad_tuple(padding, (4, 6))


@given(convolutions())
def test_normal_form_survives_json(params):
    assert Conv2d.model_validate_json(params.model_dump_json()) == params


@pytest.mark.parametrize(
    ("more", "label"),
    [
        ({}, "c4-8x8-o6-k3"),
        ({"padding": [1, 2]}, "c4-8x8-o6-k3-p1x2"),
        (
            {
                "batch": 2,
                "stride": [1, 2],
                "dilation": 2,
                "padding": [1, 2, 2, 1],
                "groups": 2,
                "layout": "nhwc",
            }
            | {"bias": True, "relu": True},
            "n2-c4-8x8-o6-k3-s1x2-d2-p1x2x2x1-g2-nhwc-bias-relu",
        ),
    ],
)
def test_labels_are_stable(more, label):
    assert Conv2d(in_channels=4, size=8, out_channels=6, kernel=3, **more).label() == label


def test_a_trait_counts_only_where_it_can_change_the_result():
    traits = Conv2d(in_channels=1, size=1, out_channels=1, kernel=1, dilation=(2, 3), stride=(2, 3)).traits()
    assert (traits["dilation"], traits["stride"]) == (None, None)


def test_the_matrix_has_116_network_shapes_in_three_dtypes():
    cases = [
        case
        for case in expand_file(bundled("matrices") / "conv2d.yaml")[0].cases
        if case.name.endswith("-llvm")
    ]
    assert len([case for case in cases if set(case.suites) - {"awkward", "edges", "miniatures"}]) == 116 * 3


@pytest.mark.parametrize(
    ("target", "tile", "instruction"),
    [
        ({"mtriple": "x86_64-linux-gnu"}, Tile(8, 6), r"mulps\s.*xmm"),
        ({"mtriple": "x86_64-linux-gnu", "mcpu": "haswell"}, Tile(16, 6), r"vfmadd\d+ps\s.*ymm"),
        ({"mtriple": "x86_64-linux-gnu", "mcpu": "skylake-avx512"}, Tile(32, 14), r"vfmadd\d+ps\s.*zmm"),
        ({"mtriple": "aarch64-linux-gnu"}, Tile(8, 7), r"fmla\s+v\d+\.4s"),
    ],
    ids=["sse2", "avx2", "avx512", "neon"],
)
def test_each_target_compiles_to_its_own_vectors(target, tile, instruction):
    """Compiled, not executed."""
    import tvm

    params = Conv2d(in_channels=8, size=28, out_channels=64, kernel=3, padding=1, dtype="bf16")
    target = tvm.target.Target({"kind": "llvm", **target})
    assert choose_tile(params, set(tvm.target.codegen.llvm_get_cpu_features(target))) == tile
    assembly = tvm.compile(conv2d(params, target), target=target).mod.inspect_source("asm")
    assert re.search(instruction, assembly)
    innermost = [block.rpartition("fmla")[0] for block in assembly.split("\n.LBB")]
    assert not any("[sp" in loop for loop in innermost), "NEON's tile spills its registers"


@settings(max_examples=30)
@given(convolutions(), st.sampled_from([4, 8, 16, 32]), st.integers(1, 14))
def test_any_targets_tile_gives_the_exact_result(params, channels, columns):
    """Executed as this host's baseline code, so that the tiles of absent CPUs are tested too."""
    import tvm

    function = tvm.compile(schedule(params, Tile(channels, columns)), target="llvm").jit()["main"]

    def kernel(params, *inputs):
        output = np.full(params.output().shape, np.nan, inputs[0].dtype)
        tensors = [tvm.runtime.tensor(array) for array in (*inputs, output)]
        function(*tensors)
        return tensors[-1].numpy()

    assert not [*findings(kernel, params, Check.EXACT), *findings(kernel, params, Check.SPECIAL)]
