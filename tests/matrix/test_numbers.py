"""Pairs and shapes as people type them, and the numbers that could be misread."""

import json

import jsonschema
import pytest

from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError
from opmatrix.matrix.schema import matrix_schema
from workspace import expand_file

PLACES = {
    "flow row": "workloads: [{{shape: {}, dtype: fp16}}]",
    "end of a flow row": "workloads: [{{dtype: fp16, shape: {}}}]",
    "block row": "workloads:\n    - shape: {}",
    "axis": "axes: {{shape: [{}]}}",
    "block axis": "axes:\n    shape:\n    - {}",
}


@pytest.fixture
def read(tmp_path):
    def values(suite, key="shape", op="relu"):
        (path := tmp_path / "m.yaml").write_text(f"targets: llvm\nsuites:\n- op: {op}\n  {suite}\n", "utf-8")
        return [json.loads(case.workload.params)[key] for case in expand_file(path)[0].cases]

    return values


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("9x14", [9, 14]),
        ("9 X 14", [9, 14]),
        ("2\N{MULTIPLICATION SIGN}3\N{MULTIPLICATION SIGN}1024", [2, 3, 1024]),
        ("(3, 3)", [3, 3]),
        ("(3,3)", [3, 3]),
        ("( 1 , 1, 1, 1 )", [1, 1, 1, 1]),
        ("(7,)", [7]),
        ("()", []),
        ("(1,128)", [1, 128]),
        ("'(3, 5)'", [3, 5]),
        ("'[3, 5]'", [3, 5]),
        ("&anchor (3, 5)", [3, 5]),
        ("[4,1,24]", [4, 1, 24]),
        ("[1,128]", [1, 128]),
        ("[4, 1, 128]", [4, 1, 128]),
        ("[1,3, 224,224]", [1, 3, 224, 224]),
        ("[1,128,\n        2]", [1, 128, 2]),
        ("[2, 1024,128]", [2, 1024, 128]),
    ],
)
def test_a_shape_reads_the_same_everywhere(read, text, shape):
    assert {name: read(place.format(text)) for name, place in PLACES.items()} == {
        it: [shape] for it in PLACES
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[4, 1,024]", "write 1024 for one number, or '1, 24' for two"),
        ("[4,1,024]", "the comma in '1,024' may be a thousands separator"),
        ("[4, 1, 024]", "the comma in '1, 024' may be a thousands separator"),
        ("[4, 1,280]", "write 1280 for one number, or '1, 280' for two"),
        ("[1,536, 2]", "write 1536 for one number"),
        ("[50,000]", "write 50000 for one number"),
        ("(4, 1,024)", "write 1024 for one number"),
        ("'[4, 1,280]'", "write 1280 for one number"),
        ("1,024", "thousands separator"),
        ("1,048,576", "thousands separator"),
        ("'1,024'", "thousands separator"),
        ("4x1,024", "thousands separator"),
        ("1,024x4", "thousands separator"),
        ("[4, 1 024]", "thousands separator"),
        ("1'024", "thousands separator"),
        ("1.280", "thousands separator"),
        ("[4, 2.000]", "2.000 may mean 2 or 2000"),
        ("09x14", "without leading zeros"),
        ("0o17", "numbers are decimal"),
        ("1:30", "numbers are decimal"),
        ("0x10", "numbers aren't hexadecimal"),
        ("(3, 3", "bad shape '(3, 3'"),
    ],
)
def test_a_number_that_could_be_misread_is_refused_everywhere(read, text, cause):
    for place in PLACES.values():
        with pytest.raises(InputError) as caught:
            read(place.format(text))
        line = 4 + place.count("\n")
        assert f"m.yaml:{line}: " in str(caught.value)
        assert cause in str(caught.value), place


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("workloads: {shape: 1,280, dtype: fp16}", "4: bad shape '1,280'.*thousands separators"),
        ("workloads: {shape: 9, 14}", r"4: bad shape '9, 14'.*write a list as \[a, b\]"),
        ("workloads: [{shape: &n 1}, {shape: *n,280}]", "4: unknown parameter '280'"),
        ("axes: {shape: [[2, 3], 1,280]}", "4: the comma in '1,280'"),
        ("axes: {shape: [1, 2,\n    3, 1,280]}", "5: the comma in '1,280'"),
        ("workloads: {shape: 24}\n  exclude: {shape: 1,024}", "5: bad shape '1,024'.*thousands separators"),
    ],
)
def test_refusals_that_depend_on_the_place(read, suite, message):
    with pytest.raises(InputError, match=f"m.yaml:{message}"):
        read(suite)


def test_alternatives_and_filters(read):
    axes = "axes: {shape: [(1,128), (2, 3), 4x5, 6]}"
    assert read(axes) == [[1, 128], [2, 3], [4, 5], [6]]
    assert read(f"{axes}\n  exclude: [{{shape: 2x3}}, {{shape: [(4, 5), 6]}}]") == [[1, 128]]


def test_pairs_paddings_and_axes(read):
    row = "workloads: {channels: 1, size: 9x14, kernel: (3, 2), padding: 0x1}"
    found = [read(row, key, "max_pool2d") for key in ("size", "kernel", "padding")]
    assert found == [[[9, 14]], [[3, 2]], [[0, 1, 0, 1]]]
    assert read("workloads: {shape: 2x3x4, axis: (-1, 0)}", "axis", "sum") == [[0, 2]]
    assert read("workloads: {shape: 4, epsilon: 1.000}", "epsilon", "layer_norm") == [1.0]


def test_a_projects_operator_gets_pairs_and_keeps_its_text(workspace):
    workspace.kernels(
        """
        from opmatrix.ops.elementwise.definition import Relu

        @opmatrix.operator("tiled")
        class Tiled(Relu):
            tile: tuple[int, int]
            name: str
        """
    )
    workspace.write(
        "matrices/m.yaml", "targets: llvm\nsuites: {op: tiled, workloads: {shape: 4, tile: 2x8, name: 3x3}}"
    )
    [case] = workspace.plan("--matrix=m")
    assert (case["params"]["tile"], case["params"]["name"]) == ([2, 8], "3x3")


def test_the_schema_takes_the_spellings_and_says_whose_same_it_is(read):
    read("workloads: {shape: 1}")  # loads the operators
    schema = matrix_schema(REGISTRY.operators)

    def valid(**row):
        return jsonschema.Draft202012Validator(schema).is_valid(
            {"suites": {"op": "conv2d", "workloads": row}}
        )

    assert valid(size="9x14", kernel="(3, 3)", padding="SAME_UPPER")
    assert not valid(size="9 by 14")
    assert not valid(batch="9x14")
    padding = schema["$defs"]["conv2d.row"]["properties"]["padding"]
    assert "differs from TensorFlow's at stride 2" in padding["description"]
