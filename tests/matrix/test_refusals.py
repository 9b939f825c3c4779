"""Bad input names its file, its line, the cause and the nearest valid name."""

import pytest

from opmatrix.base.errors import InputError
from opmatrix.matrix import workloads
from workspace import expand_file

GOOD = """\
targets:
  - llvm
suites:
  - op: conv2d
    workloads:
      - in_channels: 4
        size: 8
        out_channels: 4
        kernel: 3
    axes:
      dtype:
        - float32
        - float16
    exclude:
      - {dtype: float16}
known_failures:
  - where: {target: llvm}
    check: exact
    reason: why
"""


def refusal(tmp_path, content):
    path = tmp_path / "m.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        expand_file(path)
    return str(caught.value)


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("targets:", "target:", "1: unknown key 'target' for a matrix; did you mean 'targets'?"),
        ("targets:", "version: 2\ntargets:", "1: bad version '2': this opmatrix reads matrix format 1"),
        ("targets:\n  - llvm", "targets: []", "1: the list of targets is empty"),
        ("targets:\n  - llvm\n", "", "2: this suite has no targets"),
        ("- llvm", "- {mcpu: haswell}", "2: a target written as a mapping needs a 'kind'"),
        ("- llvm", "- llvm haswell", "2: unexpected 'haswell'"),
        (
            "- llvm",
            "- {target: llvm, require: avx}",
            "2: unknown key 'require' for a target; did you mean 'requires'?",
        ),
        (
            "- llvm",
            "- {target: llvm, requires: avx512_bf61}",
            "2: unknown CPU feature 'avx512_bf61'; did you mean 'avx512_bf16'?",
        ),
        ("op: conv2d", "op: conv2", "4: unknown operator 'conv2'; did you mean 'conv2d'?"),
        ("op: conv2d", "name: x", "4: a suite needs the key 'op'"),
        ("workloads:", "workload:", "5: unknown key 'workload' for a suite; did you mean 'workloads'?"),
        (
            "size: 8",
            "size: 8\n        strides: 2",
            "8: unknown parameter 'strides' for conv2d; did you mean 'stride'?",
        ),
        ("size: 8", "sise: 8", "7: unknown parameter 'sise' for conv2d; did you mean 'size'?"),
        ("size: 8", "batch: 8", "6: conv2d needs the parameter 'size'"),
        ("size: 8", "size: 8\n        size: 9", "8: the key 'size' is repeated; it is first on line 7"),
        ("size: 8", "size: 0", "7: bad size 0: expected a whole number, 1 or more"),
        ("size: 8", "size: 1e-3", "7: bad size 0.001: expected a whole number"),
        ("size: 8", "size: 1e999", "7: bad size inf: expected a whole number"),
        ("size: 8", "size: true", "7: bad size True: expected a whole number"),
        ("size: 8", "size:", "7: bad size (empty)"),
        ("size: 8", "size: [8, 8, 8]", "7: bad size [8, 8, 8]"),
        ("size: 8", "size: 2", "6: impossible conv2d: the output is empty: the kernel spans 3"),
        (
            "size: 8",
            "size: 8\n        groups: 3",
            "6: impossible conv2d: in_channels (4) is not a multiple of groups (3)",
        ),
        ("size: 8", "size: 8\n        padding: -1", "8: bad padding -1: expected a whole number, 0 or more"),
        ("size: 8", "size: 8\n        layout: NCWH", "8: bad layout 'NCWH': expected 'NCHW' or 'NHWC'"),
        ("size: 8", "size: 8\n        pinned: maybe", "8: pinned takes true or false"),
        ("size: 8", "size: 8\n        dtype: fp16", "8: 'dtype' is both in this row and under axes"),
        ("- float16", "- flaot16", "13: unknown dtype 'flaot16'; did you mean 'float16'?"),
        ("      dtype:\n", "      relu: []\n      dtype:\n", "11: the axis 'relu' has no values"),
        (
            "      dtype:\n",
            "      rleu: [true]\n      dtype:\n",
            "11: unknown parameter 'rleu' for conv2d; did you mean 'relu'?",
        ),
        ("{dtype: float16}", "{dtype: bfloat16}", "15: this filter matches no case"),
        ("{dtype: float16}", "{target: llvm, kind: llvm, size: 9}", "15: this filter matches no case"),
        (
            "size: 8",
            "size: 8\n        <<: {batch:4}",
            "8: unknown parameter 'batch:4' for conv2d; did you mean 'batch'?; put a",
        ),
        ("targets:", "extends: ~nobody9/x.yaml\ntargets:", "1: no matrix file at ~nobody9/x.yaml"),
        ("targets:", f"extends: a/{'x' * 300}.yaml\ntargets:", "1: no matrix file at"),
        ("{dtype: float16}", "{dtype: [float16, fp61]}", "15: unknown dtype 'fp61'"),
        (
            "{dtype: float16}",
            "{dtpye: float16}",
            "15: unknown key or parameter 'dtpye' for a filter; did you mean 'dtype'?",
        ),
        ("{dtype: float16}", "{reason: slow}", "15: this filter is empty"),
        (
            "{dtype: float16}",
            "{arch: aarch46}",
            "15: unknown architecture 'aarch46'; did you mean 'aarch64'?",
        ),
        (
            "{dtype: float16}",
            "{isa: avx512_cor}",
            "15: unknown instruction set 'avx512_cor'; did you mean 'avx512_core'?",
        ),
        ("{dtype: float16}", "{isa: avx2}", "15: this filter matches no case"),
        (
            "{dtype: float16}",
            "{kind: lvm}",
            "15: this filter matches nothing: no target has the kind 'lvm'; did you mean 'llvm'?",
        ),
        ("{dtype: float16}", "{tvm: new}", "15: bad tvm 'new': expected a version specifier"),
        ("{dtype: float16}", "float16", "15: bad exclude 'float16': expected a mapping"),
        (
            "{target: llvm}",
            "{target: cuda}",
            "17: this filter matches nothing: the matrix has no target 'cuda'",
        ),
        ("check: exact", "check: exakt", "18: unknown check 'exakt'; did you mean 'exact'?"),
        (
            "check: exact",
            "check: [exact, {a: b}]",
            "18: bad check {'a': 'b'}: expected the name of a check, or a list of them",
        ),
        ("    reason: why\n", "", "17: a known failure needs the key 'reason'"),
        ("reason: why", "reason: why\nlift: {where: {op: conv2d}}", "20: this lifts nothing"),
        ("targets:", "extends: conv3d\ntargets:", "1: unknown matrix 'conv3d'; did you mean 'conv2d'?"),
        ("targets:", "extends: m\ntargets:", "1: a matrix can't extend itself"),
        ("  - llvm", "\t- llvm", "2: not valid YAML"),
        ("size: 8", "size: *nowhere", "7: not valid YAML: found undefined alias"),
        ("size: 8", "size: &loop [*loop]", "7: this anchor holds an alias of itself"),
        ("size: 8", "size: !!python/name:os.system x", "7: the YAML tag"),
        ("size: 8", "size: " + "[" * 200 + "]" * 200, "7: nested more than 50 deep"),
        ("size: 8", "size:\n          " + "- " * 200_000, "8: nested more than 50 deep"),
        ("reason: why", "reason: why\n---\ntargets: []", "20: not valid YAML"),
    ],
    ids=lambda text: text[:30],
)
def test_message(tmp_path, good, bad, message):
    assert good in GOOD
    assert f"m.yaml:{message}" in refusal(tmp_path, GOOD.replace(good, bad))


@pytest.mark.parametrize("content", ["", "# nothing\n", "- llvm\n", "conv2d"])
def test_not_a_matrix(tmp_path, content):
    assert refusal(tmp_path, content).startswith("m.yaml:1: expected a matrix")


@pytest.mark.parametrize(
    ("good", "bad", "hint"),
    [
        ("  - llvm", "\t- llvm", "not tabs"),
        ("targets:", "```yaml\ntargets:", "remove the Markdown fence"),
        ("op: ", "op:\N{NO-BREAK SPACE}", "line 4 holds a no-break space"),
    ],
)
def test_invisible_characters_are_named(tmp_path, good, bad, hint):
    assert hint in refusal(tmp_path, GOOD.replace(good, bad))


def test_not_utf8(tmp_path):
    message = refusal(tmp_path, GOOD.replace("why", "größe").encode("latin-1"))
    assert message.startswith("m.yaml:19: not valid text")


def test_a_misspelt_key_is_not_taken_for_a_home_of_anchors(tmp_path):
    text = GOOD.replace("known_failures:", "known_failure: &all") + "x-again: *all\n"
    assert "did you mean 'known_failures'?" in refusal(tmp_path, text)


def test_a_filter_whose_keys_match_only_different_cases(tmp_path):
    other = (
        "  - {op: conv2d, targets: cuda, workloads: {in_channels: 1, size: 1, out_channels: 1, kernel: 1}}"
    )
    text = GOOD.replace("known_failures:", f"{other}\nexclude: {{target: cuda, size: 8}}\nknown_failures:")
    assert refusal(tmp_path, text).startswith("m.yaml:17: this filter matches no case")


def test_matrices_that_extend_each_other(tmp_path):
    (tmp_path / "other.yaml").write_text("extends: m")
    assert refusal(tmp_path, "extends: other") == "other.yaml:1: m extends this matrix in turn"


class TestLimit:
    @pytest.fixture(autouse=True)
    def _nothing_is_expanded(self, monkeypatch):
        monkeypatch.setattr(workloads, "_cross", None)

    def test_axes(self, tmp_path):
        values = list(range(1, 102))
        axes = dict.fromkeys(["size", "batch", "kernel"], values)
        text = f"targets: llvm\nsuites:\n  op: conv2d\n  axes: {axes}"
        assert refusal(tmp_path, text).startswith("m.yaml:3: the matrix expands to 1,030,301 cases")

    def test_aliased_rows_and_suites(self, tmp_path):
        text = (
            f"targets: [llvm, cuda]\nx-row: &row {{size: 1}}\n"
            f"x-suite: &suite {{op: conv2d, workloads: [{'*row, ' * 1000}]}}\nsuites: [{'*suite, ' * 501}]"
        )
        assert "expands to 1,002,000 cases, and the limit is 1,000,000" in refusal(tmp_path, text)

    @pytest.mark.parametrize("level", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
    def test_nested_aliases(self, tmp_path, level):
        levels = "".join(f"x-{n + 1}: &a{n + 1} {level.format(f'*a{n}')}\n" for n in range(40))
        assert "the limit is 1,000,000 cases" in refusal(tmp_path, f"x-0: &a0 {{size: 1}}\n{levels}{GOOD}")
