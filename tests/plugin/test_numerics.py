"""Numerics as a user meets them: the hint in a failure, the three ways to declare, and what is reported."""

import json
import re
import textwrap

import pytest

from opmatrix.base.errors import InputError
from workspace import expand_file, results, table

KERNELS = """
def flushed(x):
    return np.where(abs(x) < 2.0**-126, x * 0, x)

def product(params, a, b):
    return flushed(flushed(a) * flushed(b))

def narrow(params, a, b, k=None):
    return sum(a[:, [i]] * b[i] for i in range(params.k)[:k])

opmatrix.kernel("multiply", "npu")(product)
opmatrix.kernel("matmul", "npu")(narrow)
opmatrix.kernel("tanh", "npu")(lambda _, x: np.tanh(x) * np.float32(1 + 2**-19))
opmatrix.kernel("matmul", "tail")(lambda p, a, b: narrow(p, a, b, -1))
"""
SUITES = """
targets: npu
suites:
  - {op: multiply, axes: {shape: [7, 33]}}
  - {op: matmul, workloads: {m: 3, k: 300, n: 5, dtype: bf16}}
  - {op: tanh, workloads: {shape: 33}}
"""


def test_the_lines_that_failures_offer_make_the_run_green_and_the_reports_say_so(workspace):
    workspace.kernels(KERNELS)
    workspace.write("matrices/m.yaml", SUITES)
    red = workspace.run("--matrix=m", "--matrix-results=red.jsonl")
    red.stdout.fnmatch_lines(
        [
            "explained  It passes if subnormals may be flushed. If * add this to matrices/m.yaml:",
            "explained  It passes if sums may be rounded to the dtype.*",
            "explained  It passes if a result may be off by 40 ULPs.*",
        ]
    )
    (finding,) = results(workspace.path / "red.jsonl")["multiply-7-fp32-npu"]["findings"][:1]
    assert (finding["check"], finding["input_kind"]) == ("special", "subnormal")
    assert finding["explained_by"] == {"subnormals": "flush"}

    pasted = dict.fromkeys(re.findall(r"- \{where.*", str(red.stdout)))
    idle = "- {nan_in_max: drop, reason: in case}"
    workspace.write("matrices/m.yaml", "\n".join([SUITES, "numerics:", *pasted, idle]))
    green = workspace.run("--matrix=m", "--matrix-results=green.jsonl")
    assert (green.ret, table(green)) == (0, {"npu": {"passed": 4}})
    said = "npu: allowed subnormals: flush, needed by 2 of 2 cases: say why (matrices/m.yaml:8)"
    assert said in green.outlines
    green.stdout.no_fnmatch_line("*allowed nan_in_max*")  # no case needed it
    status, out, _ = workspace.command("report", "green.jsonl", "--html=r.html", "--markdown=r.md")
    assert (status, said in out) == (0, True)
    assert said in (workspace.path / "r.html").read_text()
    assert "allowed subnormals" in (workspace.path / "r.md").read_text()
    (stale,) = workspace.audit("--results", "green.jsonl")["findings"]
    assert "nan_in_max: drop (in case) was needed by none of its 4 cases" in stale["message"]


def test_a_loose_bound_explains_no_lost_term_and_excuses_none(workspace):
    workspace.kernels(KERNELS)
    suite = "targets: tail\nsuites: {op: matmul, workloads: {m: 3, k: 1031, n: 5, dtype: bf16}}\n"
    workspace.write("matrices/m.yaml", suite)
    workspace.write("matrices/n.yaml", suite + "numerics: {accumulator: dtype, reason: by design}")
    workspace.run("--matrix=m").stdout.no_fnmatch_line("explained*")
    workspace.run("--matrix=n").stdout.fnmatch_lines(["exact*wrong on few-digit inputs"])


def test_a_kernel_a_backend_and_a_device_declare_too(workspace):
    workspace.kernels(
        KERNELS
        + textwrap.dedent("""
        FLUSH = {"subnormals": "flush"}
        opmatrix.kernel("multiply", "own", numerics=FLUSH)(product)
        opmatrix.kernel("multiply", "short", numerics=[FLUSH | {"where": {"shape": {"max": 8}}}])(product)

        class Session(opmatrix.Session):
            def libraries(self):
                return {}

            def build(self, source):
                def launch(inputs, outputs):
                    outputs[0][...] = product(None, *inputs)

                asks = source.resolved.target.kind == "asked"
                return opmatrix.Built(launch, numerics=FLUSH | {"reason": "it says so"} if asks else None)

        @opmatrix.backend("board")
        class Board(opmatrix.Backend):
            kinds, has_own_kernels = ("board", "asked", "silent"), True

            def numerics(self, resolved):
                return [FLUSH] * (resolved.target.kind == "board")

            def open(self, resolved, threads):
                return Session()
        """)
    )
    workspace.write(
        "matrices/m.yaml",
        "targets: [own, short, board, asked, silent]\nsuites: {op: multiply, axes: {shape: [7, 9]}}",
    )
    result = workspace.run("--matrix=m")
    assert table(result) == {
        **dict.fromkeys(["own", "board", "asked"], {"passed": 2}),  # noqa: RUF024 - it is only compared
        "short": {"passed": 1, "failed": 1},
        "silent": {"failed": 2},
    }
    result.stdout.fnmatch_lines(
        ["asked: allowed subnormals: flush, needed by 2 of 2 cases: it says so (the device)"]
    )


def test_an_entry_with_no_limits_isnt_made_stale_by_numerics(workspace):
    workspace.kernels(
        KERNELS + "opmatrix.kernel('multiply', 'own', numerics={'subnormals': 'flush'})(product)"
    )
    known = "known_failures: {where: {op: multiply}, check: special, reason: it flushes}"
    workspace.write("matrices/m.yaml", f"targets: own\nsuites: {{op: multiply, axes: {{shape: 7}}}}\n{known}")
    assert table(workspace.run("--matrix=m")) == {"own": {"known": 1}}


def test_a_bundle_keeps_the_numerics(workspace):
    numerics = "numerics: {nan_in_max: Drop, reason: TVM's max}"
    workspace.write("matrices/m.yaml", f"targets: llvm\nsuites: {{op: relu, axes: {{shape: 7}}}}\n{numerics}")
    assert workspace.command("bundle", "--matrix=m", "--target=llvm", "-o", "b.zip")[0] == 0
    assert table(workspace.run("--matrix-bundle=b.zip", "--matrix-results=r.jsonl")) == {
        "llvm": {"passed": 1}
    }
    assert '"used": ["nan_in_max"]' in json.dumps(results(workspace.path / "r.jsonl"))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (
            "{subnormal: flush, reason: r}",
            "m.yaml:3: unknown key 'subnormal' for numerics; did you mean 'subnormals'?",
        ),
        ("{subnormals: keep, reason: r}", "bad subnormals 'keep': expected 'flush'"),
        ("{subnormals: flush}", "numerics needs the key 'reason'"),
        ("{reason: r}", "these numerics allow nothing"),
        ("{absolute: 1, reason: r}", "bad absolute '1'"),
        ("{ulps: .nan, reason: r}", "bad ulps"),
        ("{nan_in_max: restart, reason: r}", "expected 'drop'"),
        ("{where: {shape: 9}, ulps: 1, reason: r}", "this filter matches no case"),
    ],
)
def test_bad_numerics_are_refused(tmp_path, entry, message):
    (tmp_path / "m.yaml").write_text(
        f"targets: llvm\nsuites: {{op: relu, axes: {{shape: 3}}}}\nnumerics: {entry}"
    )
    with pytest.raises(InputError, match=re.escape(message)):
        expand_file(tmp_path / "m.yaml")


def test_a_kernels_bad_numerics_are_refused_at_its_line(workspace):
    workspace.matrix("good")
    workspace.kernels("opmatrix.kernel('relu', 'x', numerics={'ulp': 3})(abs)")
    assert "ops/mine.py:6: unknown key 'ulp' for numerics" in workspace.refusal("--matrix=m")
