import json

import jsonschema
import pytest
import yaml

from opmatrix.api.registry import REGISTRY
from opmatrix.base.project import bundled
from opmatrix.matrix.schema import matrix_schema
from workspace import ROW, WORKLOAD, expand_file, matrix_text

PARTIAL = "{in_channels: 1, out_channels: 1, kernel: 3}"


@pytest.fixture
def cases(tmp_path):
    def expand(text, name="m"):
        (path := tmp_path / f"{name}.yaml").write_text(text)
        return expand_file(path)[0].cases

    return expand


def values(cases, key):
    return [json.loads(case.workload.params)[key] for case in cases]


def test_rows_cross_axes_then_targets(cases):
    found = cases(matrix_text("llvm, cuda", suite="axes: {dtype: [fp32, bf16]}"))
    assert [case.id for case in found] == [
        f"matrices/m.yaml::conv2d-c3-6x7-o5-k3-{dtype}-{target}"
        for dtype in ("fp32", "bf16")
        for target in ("llvm", "cuda")
    ]


@pytest.mark.parametrize(("axis", "sizes"), [("[9, 14]", [[9, 9], [14, 14]]), ("[[9, 14]]", [[9, 14]])])
def test_a_list_under_axes_means_alternatives(cases, axis, sizes):
    assert values(cases(matrix_text(rows=PARTIAL, suite=f"axes: {{size: {axis}}}")), "size") == sizes


def test_equal_workloads_merge_and_keep_their_lines(cases):
    rows = "\n,".join(
        ROW.replace("}", f", {more}}}") for more in ("padding: 1", "padding: SAME, pinned: true")
    )
    (case,) = cases(matrix_text(rows=rows))
    assert [str(each) for each in case.sources] == ["m.yaml:4", "m.yaml:5"]
    assert case.pinned


def test_a_second_spelling_of_a_target_gets_an_id_of_its_own(cases):
    found = cases(matrix_text("llvm -mcpu=haswell, {kind: llvm, mcpu: core-avx2}, llvm -mcpu=haswell"))
    assert [case.name for case in found] == [f"{WORKLOAD}-llvm-haswell", f"{WORKLOAD}-llvm-haswell-2"]


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("{padding: SAME}", [0, 2]),
        ("{padding: [1, 1]}", [0, 2]),
        ("{padding: [[0, 0], 2]}", [1]),
        ("{padding: valid, op: conv2d, dtype: [bf16, FP32]}", [1, 2]),
    ],
)
def test_excludes_match_normalised_parameters(cases, exclude, left):
    found = cases(matrix_text(suite=f"axes: {{padding: [0, 1, 2]}}\n    exclude: {exclude}"))
    assert [padding[0] for padding in values(found, "padding")] == left


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("{target: {kind: llvm, mcpu: core-avx2}}", ["llvm", "cuda"]),
        ("{target: llvm}", ["llvm -mcpu=haswell", "cuda"]),
        ("{target: [llvm, cuda]}", ["llvm -mcpu=haswell"]),
        ("{kind: llvm}", ["cuda"]),
    ],
)
def test_excludes_match_the_declared_target(cases, exclude, left):
    found = cases(matrix_text("llvm, llvm -mcpu=haswell, cuda", top=f"exclude: {exclude}"))
    assert [case.declared.spelling for case in found] == left


def test_an_exclude_belongs_to_its_suite(cases):
    second = f"  - {{op: conv2d, targets: cuda, workloads: {ROW}}}"
    found = cases(matrix_text("llvm, cuda", suite="exclude: {target: cuda}", top=second))
    assert [(case.declared.spelling, case.sources[0].line) for case in found] == [("llvm", 4), ("cuda", 6)]


def test_extends_adds_rows_and_replaces_targets(cases):
    cases(matrix_text("llvm, mkl", suite="exclude: {target: mkl}"), name="base")
    found = cases("extends: base\n" + matrix_text("cuda", ROW.replace("}", ", relu: true}")))
    assert [case.name for case in found] == [f"{WORKLOAD}-cuda", "conv2d-c3-6x7-o5-k3-relu-fp32-cuda"]
    assert [str(case.sources[0]) for case in found] == ["base.yaml:4", "m.yaml:5"]


def test_a_matrix_can_extend_the_bundled_one_that_it_shadows(cases):
    found = cases("extends: conv2d\ntargets: llvm\nexclude: {dtype: [fp16, bf16]}", name="conv2d")
    assert len(found) == 249
    assert found[0].sources[0].source == "opmatrix/matrices/conv2d.yaml"


class TestSchema:
    @pytest.fixture
    def schema(self):
        return json.loads((bundled("matrices") / "matrix.schema.json").read_text())

    def test_is_current(self, schema):
        expand_file(bundled("matrices") / "conv2d.yaml")
        assert schema == json.loads(json.dumps(matrix_schema(REGISTRY.operators))), "run `make schema`"
        jsonschema.Draft202012Validator.check_schema(schema)

    @pytest.mark.parametrize(
        "text",
        [
            (bundled("matrices") / "conv2d.yaml").read_text(),
            matrix_text(
                "{kind: llvm, mattr: [+avx2]}, {target: llvm, requires: avx2}", suite="axes: {dtype: bf16}"
            ),
            matrix_text(top="known_failures: {where: {op: conv2d, tvm: '<1'}, check: crash, reason: why}"),
            "extends: conv2d\ntargets: llvm\nexclude: [{target: llvm, padding: same, reason: slow}]",
        ],
        ids=range(4),
    )
    def test_accepts(self, schema, cases, text):
        assert cases(text)
        jsonschema.validate(yaml.safe_load(text), schema)

    @pytest.mark.parametrize(
        "text",
        [
            matrix_text(top="suits: []"),
            matrix_text(rows="{strides: 2}"),
            matrix_text(rows="{size: 0}"),
            matrix_text(suite="axes: {dtype: [float61]}"),
            matrix_text().replace("conv2d", "conv3d"),
            matrix_text("{mcpu: haswell}"),
            matrix_text(top="known_failures: [{where: {op: conv2d}, check: exakt, reason: why}]"),
        ],
        ids=range(7),
    )
    def test_rejects(self, schema, text):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(text), schema)
