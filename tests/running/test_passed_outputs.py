"""An output that passed in an earlier run skips the reference, and nothing else does."""

import numpy as np
import pytest
from opmatrix.ops.activation.definition import Silu
from opmatrix.ops.matmul.definition import Matmul
from opmatrix.ops.ranking.definition import TopK
from opmatrix.ops.rms_norm.definition import RmsNorm

from judging import checks
from opmatrix.oracle.trials import make_drafts
from workspace import results

KERNELS = """
import os
import numpy as np
import opmatrix

def later():
    return os.path.exists("later")

def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)

@opmatrix.kernel("matmul", target="steady")
def steady(params, a, b):
    return product(a, b).astype(np.float32)

@opmatrix.kernel("matmul", target="breaks")
def breaks(params, a, b):
    out = steady(params, a, b)
    out[-1, -1] += later() * 2**20
    return out

@opmatrix.kernel("matmul", target="reorders")
def reorders(params, a, b):
    return a[:, ::-1] @ b[::-1] if later() else steady(params, a, b)

@opmatrix.kernel("matmul", target="scribbles")
def scribbles(params, a, b):
    out = steady(params, a, b)
    a[0, 0] = 77 if later() else a[0, 0]
    return out

@opmatrix.kernel("matmul", target="replays")
def replays(params, a, b):
    if not os.path.exists("first.npy"):
        np.save("first.npy", steady(params, a, b))
    return np.load("first.npy") if later() else steady(params, a, b)

@opmatrix.kernel("matmul", target="flushes")
def flushes(params, a, b):
    return steady(params, *(np.where(abs(each) < 2.0**-126, 0, each) for each in (a, b)))
"""
MATRIX = """
targets: [steady, breaks, reorders, scribbles, replays, flushes]
suites: [{op: matmul, workloads: [{m: 64, k: 64, n: 64}]}]
"""
FLUSHING = "numerics: [{where: {target: flushes}, subnormals: flush, reason: by design}]\n"
OPERATOR = """
import os
import opmatrix
from opmatrix.ops.matmul.definition import Matmul

@opmatrix.operator("mine")
class Mine(Matmul):
    def reference(self, a, b):
        return a @ (b[::-1] if os.path.exists("later") else b)

@opmatrix.kernel("mine", target="steady")
def steady(params, a, b):
    return a @ b
"""


def reasons(workspace):
    workspace.run("--matrix=m", "--matrix-results=r.jsonl", "--matrix-conditions=repeat")
    records = results(workspace.path / "r.jsonl").values()
    return {each["target"]: each["outcome"] == "passed" or each["reason"] for each in records}


def test_a_later_run_judges_whatever_has_changed(workspace, cache_entries):
    workspace.write("ops/mine.py", KERNELS)
    workspace.write("matrices/m.yaml", MATRIX + FLUSHING)
    assert set(reasons(workspace).values()) == {True}
    digests = max(each.stat().st_size for each in cache_entries.iterdir()) // 32
    assert digests > 5, "no outputs were remembered, so the second run would prove nothing"

    workspace.write("later", "")
    workspace.write("matrices/m.yaml", MATRIX)
    found = reasons(workspace)
    assert found["steady"] is found["reorders"] is True
    assert found["breaks"].startswith("exact: 1 of 4,096 elements")
    assert "the kernel wrote to a" in found["scribbles"]
    assert found["replays"].startswith("random:")
    assert found["flushes"].startswith("special:")


def test_a_projects_reference_is_computed_in_every_run(workspace, cache_entries):
    workspace.write("ops/mine.py", OPERATOR)
    workspace.write("matrices/m.yaml", "targets: [steady]\nsuites: [{op: mine, axes: {m: 64, k: 64, n: 64}}]")
    assert reasons(workspace) == {"steady": True}
    workspace.write("later", "")
    assert reasons(workspace)["steady"].startswith("exact:")


def test_a_wrong_cache_size_is_refused_and_fails_no_kernel(workspace, monkeypatch):
    workspace.write("ops/mine.py", KERNELS)
    workspace.write("matrices/m.yaml", MATRIX)
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "5")
    assert "OPMATRIX_CACHE_SIZE is '5'" in workspace.refusal("--matrix=m")


def drafts_of(params, proven):
    passed, made = set(proven), []
    for check in checks(params):
        made += make_drafts(check, params, "", 0, 0.0, passed)
    return made, passed


@pytest.mark.parametrize(
    "params",
    [
        Matmul(m=3, k=300, n=5, dtype="float16"),
        Matmul(m=3, k=300, n=5, dtype="int8"),
        RmsNorm(shape=(2, 1024)),
        TopK(shape=(3, 40), k=4, dtype="bfloat16"),
        Silu(shape=300, dtype="float16"),
    ],
    ids=lambda each: f"{type(each).__name__}-{each.dtype}",
)
def test_proven_trials_are_the_same_whenever_they_are_solved(params):
    first, proven = drafts_of(params, ())
    later, _ = drafts_of(params, proven)
    assert proven
    assert len({each.name for each in later}) == len(later)
    for one, other in reversed(list(zip(first, later, strict=True))):
        assert (one.name, one.theme) == (other.name, other.theme)
        assert all(one.inputs[name].tobytes() == it.tobytes() for name, it in other.inputs.items())
        for a, b in zip(one.solved.of_each_output, other.solved.of_each_output, strict=True):
            np.testing.assert_equal((a.expected, a.error, a.typical), (b.expected, b.error, b.typical))


def test_a_check_whose_reference_leaves_a_launch_out_is_not_proven():
    class Fussy(Silu):
        def reference(self, data):
            if isinstance(data, np.ndarray) and np.isnan(data).any():
                raise ValueError
            return super().reference(data)

    assert drafts_of(Fussy(shape=9), ())[1] == {"random"}
