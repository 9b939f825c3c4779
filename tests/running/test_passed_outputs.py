"""An output that passed in an earlier run skips the reference, and nothing else does."""

import numpy as np
import pytest
from opmatrix.ops.matmul.definition import Matmul

from judging import checks
from opmatrix.oracle.trials import make_trials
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


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_deferring_changes_no_trial_and_gives_each_its_own_name(dtype):
    params = Matmul(m=3, k=300, n=5, dtype=dtype)
    eager, deferred = (
        [trial for check in checks(params) for trial in make_trials(check, params, "", 0, proven=proven)]
        for proven in (False, True)
    )
    assert len({each.name for each in deferred} - {""}) == len(deferred)
    for one, other in reversed(list(zip(eager, deferred, strict=True))):
        np.testing.assert_equal((one.expected, one.error), (other.expected, other.error))
        assert other.only(0).name == ""
