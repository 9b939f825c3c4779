"""The bundled matrices' known failures, on the real TVM."""

import os
import re

import pytest

from opmatrix.base.errors import InputError
from workspace import expand_file, table

RELU = "matrices/bf16.yaml::relu-33-bf16-llvm"
# Stands in for a build of TVM whose relu keeps a NaN: it patches TOPI as a worker loads the backend.
FIXED_RELU = """
import sys

class Patch:
    def find_spec(self, name, path, target=None):
        if name == "opmatrix.backends.tvm.llvm":
            from tvm import te, topi
            topi.nn.relu = lambda x: te.compute(x.shape, lambda *i: te.max(te.const(0, x.dtype), x(*i)))

sys.meta_path.insert(0, Patch())
"""


def test_the_general_inputs_find_tvms_faults(workspace):
    workspace.write("matrices/bare.yaml", "extends: float\nlift: {where: {kind: llvm}}")
    workspace.write("matrices/bare16.yaml", "extends: bf16\nlift: {where: {kind: llvm}}")
    cases = [
        "bare16.yaml::cast-1-to-bf16-from-fp32",
        "bare16.yaml::maximum-7-bf16",
        "bare.yaml::tanh-1024-fp16",
    ]
    result = workspace.run(*(f"matrices/{case}-llvm" for case in cases))
    assert table(result) == {"llvm": {"failed": 3}}
    for line in ("from: data = nan (0x7F800001)", "from: a = nan (0x7FC0)", "wrong on small inputs"):
        assert line in str(result.stdout)


def test_a_bundled_kernels_known_bug_points_to_the_shared_file(workspace):
    workspace.write("matrices/m.yaml", "targets: llvm\nsuites: [{op: relu, workloads: [{shape: 33}]}]")
    workspace.run("--matrix=m").stdout.fnmatch_lines(["hint *'include: tvm'"])


def test_a_fixed_tvm_fails_until_the_known_failure_is_lifted(workspace, monkeypatch):
    assert table(workspace.run(RELU)) == {"llvm": {"known": 1}}
    workspace.write("fork/sitecustomize.py", FIXED_RELU)
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "fork"), prepend=os.pathsep)
    stale = workspace.run(RELU)
    stale.stdout.fnmatch_lines(
        ["stale      special passed, but opmatrix/matrices/tvm.shared.yaml:* lists a known*"]
    )
    workspace.write("matrices/bf16.yaml", "extends: bf16\nlift: {where: {op: relu}}")
    lifted = workspace.run(RELU, RELU.replace("relu", "maximum"))
    assert (stale.ret, lifted.ret, table(lifted)) == (1, 0, {"llvm": {"passed": 1, "known": 1}})


@pytest.mark.parametrize(("operands", "outcome"), [("zero, x(*i)", "passed"), ("x(*i), zero", "failed")])
def test_they_neither_excuse_nor_blame_a_projects_own_kernel(workspace, operands, outcome):
    workspace.kernels(
        f"""
        @opmatrix.tvm_kernel("relu")
        def relu(params, target):
            from tvm import te
            x, zero = te.placeholder(params.shape, params.dtype), te.const(0, params.dtype)
            return te.create_prim_func([x, te.compute(x.shape, lambda *i: te.max({operands}))])
        """
    )
    assert table(workspace.run(RELU)) == {"llvm": {outcome: 1}}


def test_unless_match_and_an_operator_with_no_suite(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets: [lossy, worse]
        suites: {op: relu, axes: {shape: [1, 2]}}
        known_failures:
          - {where: {op: relu}, unless: {shape: 1}, check: special, match: [none, be NaN], reason: NaN}
          - {where: {op: tanh, target: llvm}, check: random, reason: shared with another matrix}
        """,
    )
    workspace.kernels(
        """
        @opmatrix.kernel("relu", "lossy")
        def lossy(params, x):
            return np.fmax(x, 0) if x.size > 1 else np.maximum(x, 0)

        opmatrix.kernel("relu", "worse")(lambda p, x: np.minimum(lossy(p, x), 1e38))
        """
    )
    assert table(workspace.run("--matrix=m")) == {"lossy": {"passed": 1, "known": 1}, "worse": {"failed": 2}}


def test_one_of_two_faults_on_a_check_can_be_fixed_and_lifted(workspace):
    entries = [
        f"- {{where: {{op: max}}, check: special, match: {text}, reason: why}}" for text in ("NaN", "be inf")
    ]
    suite = "targets: floor\nsuites: {op: max, workloads: {shape: [5, 9], axis: 1}}\nknown_failures:\n"
    workspace.write("matrices/m.yaml", suite + "\n".join(entries))
    workspace.write("matrices/mine.yaml", "extends: m\nlift: {where: {op: max}, match: NaN}")
    workspace.kernels("opmatrix.kernel('max', 'floor')(lambda _, x: x.max(1, initial=np.finfo(x.dtype).min))")
    workspace.run("--matrix=m").stdout.fnmatch_lines(["stale      special didn't fail with 'NaN', but*"])
    assert table(workspace.run("--matrix=mine")) == {"floor": {"known": 1}}


# Stands in for a build of TVM with worse faults than the bundled matrix lists.
WORSE_TVM = """
import sys

class Patch:
    def find_spec(self, name, path, target=None):
        if name == "opmatrix.backends.tvm.llvm":
            from tvm import te, topi
            topi.tanh = lambda x: te.compute(x.shape, lambda *i: te.const(0.5, x.dtype))
            topi.sigmoid = lambda x: te.compute(x.shape, lambda *i: te.const(0, x.dtype))

sys.meta_path.insert(0, Patch())
"""


def test_a_tvm_that_returns_a_constant_is_not_excused(workspace, monkeypatch):
    cases = [f"matrices/float.yaml::{op}-1024-fp16-llvm" for op in ("tanh", "sigmoid")]
    workspace.write("fork/sitecustomize.py", WORSE_TVM)
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "fork"), prepend=os.pathsep)
    result = workspace.run(*cases)
    assert table(result) == {"llvm": {"failed": 2}}
    result.stdout.fnmatch_lines(
        ["beyond     *tvm.shared.yaml:* excuses random only within {absolute: 0.000245, *"]
    )


def test_the_later_checks_still_run_behind_a_fault_that_has_limits(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets: [coarse, lossy]
        suites: {op: add, axes: {shape: 33}}
        known_failures:
          - &coarse {where: {op: add}, check: exact, within: {relative: 1e-6}, reason: the last bit}
          - {<<: *coarse, check: random}
        """,
    )
    workspace.kernels(
        """
        def coarse(params, a, b):
            total = a + b
            ordinary = (abs(total) > 1e-30) & (abs(total) < 1e30) & (total != total.astype("f2"))
            return np.where(ordinary, np.nextafter(total, 0), total)

        opmatrix.kernel("add", "coarse")(coarse)
        opmatrix.kernel("add", "lossy")(lambda p, a, b: np.where(np.isnan(a), 0, coarse(p, a, b)))
        """
    )
    result = workspace.run("--matrix=m")
    assert table(result) == {"coarse": {"known": 1}, "lossy": {"failed": 1}}
    result.stdout.fnmatch_lines(["special: * should be NaN on NaN inputs"])


@pytest.mark.parametrize(
    ("check", "within", "message"),
    [
        ("crash", "{output: 0}", "m.yaml:7: 'within' limits wrong values, and the crash check compares none"),
        ("exact", "[]", "m.yaml:7: 'within' is empty"),
        ("exact", "", "m.yaml:7: 'within' is empty"),
        ("exact", "{reference: nan}", "m.yaml:7: 'within' must say what a wrong element may hold"),
        ("exact", "{absolut: 1}", "m.yaml:7: unknown key 'absolut' for 'within'; did you mean 'absolute'?"),
        ("exact", "{absolute: inf}", "bad absolute 'inf'"),
        ("exact", "{output: 2..1}", "a range starts with its lower end"),
        (
            "exact",
            "{inputs: {data: big}, output: 0}",
            "expected a number, nan, inf, lowest, finite, bits such as",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_bad_limits_are_refused(tmp_path, check, within, message):
    (tmp_path / "m.yaml").write_text(
        f"""\
        targets: llvm
        suites: {{op: relu, axes: {{shape: 3}}}}
        known_failures:
          - where: {{op: relu}}
            check: {check}
            reason: why
            within: {within}
        """,
    )
    with pytest.raises(InputError, match=re.escape(message)):
        expand_file(tmp_path / "m.yaml")


def test_a_bundle_keeps_the_limits(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets: llvm
        suites: {op: relu, axes: {shape: [7, 9]}}
        known_failures:
          - {where: {shape: 7}, check: special, within: {inputs: {data: nan}, output: 0}, reason: its fault}
          - {where: {shape: 9}, check: special, within: {inputs: {data: nan}, output: 1}, reason: another}
        """,
    )
    assert workspace.command("bundle", "--matrix=m", "--target=llvm", "-o", "b.zip")[0] == 0
    assert table(workspace.run("--matrix-bundle=b.zip")) == {"llvm": {"known": 1, "failed": 1}}
