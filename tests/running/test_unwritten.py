"""An output starts as 0xFF bytes, which a kernel may also write: as a NaN, or as the integer -1."""

import pytest

from workspace import results

# A Python kernel's result is copied to the output, so these change the session to get at the output itself.
KERNELS = """
from opmatrix.backends.python.session import PythonSession

PythonSession.build = lambda _, source: opmatrix.Built(lambda inputs, outputs: source.call(*inputs, *outputs))

def ones(out):
    return np.full(out.shape, -1, f"i{out.itemsize}").view(out.dtype)

def relu(target):
    return opmatrix.kernel("relu", target)

@relu("written")
def written(params, x, out):
    out[...] = np.where(np.isnan(x), ones(out), np.maximum(x, 0))

@relu("wrongly-written")
def wrongly_written(params, x, out):
    written(params, x, out)
    out[-1:] = ones(out[-1:])

@relu("skips-nan")
def skips_nan(params, x, out):
    np.copyto(out, np.maximum(x, 0), where=~np.isnan(x))

@opmatrix.kernel("matmul", "minus-one")
def minus_one(params, a, b, out):
    out[...] = -1

@opmatrix.kernel("matmul", "skips-a-row")
def skips_a_row(params, a, b, out):
    out[1:] = a[1:].astype("i4") @ b + 1
"""


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_nan_with_every_bit_set(workspace, dtype):
    suite = f"{{op: relu, axes: {{shape: 7, dtype: {dtype}}}}}"
    workspace.write("matrices/m.yaml", f"targets: [written, wrongly-written, skips-nan]\nsuites: {suite}")
    workspace.kernels(KERNELS)
    workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    written, wrongly, skipped = results(workspace.path / "r.jsonl").values()
    assert written["outcome"] == "passed"
    assert wrongly["reason"].startswith("exact: 1 of 7 elements (14.3%) wrong; random: ")
    assert "never written" not in wrongly["reason"]
    assert (
        skipped["reason"]
        == "special: 5 of 7 elements (71.4%) should be NaN on NaN inputs; 5 were never written"
    )


def test_the_integer_minus_one(workspace):
    suite = "{op: matmul, workloads: {dtype: int8, m: 2, k: 9, n: 4}}"
    workspace.write("matrices/m.yaml", f"targets: [minus-one, skips-a-row]\nsuites: {suite}")
    workspace.kernels(KERNELS)
    workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    written, skipped = results(workspace.path / "r.jsonl").values()
    assert written["reason"].startswith("exact: 8 of 8 elements (100%) wrong; special: ")
    assert skipped["reason"].startswith("exact: 8 of 8 elements (100%) wrong; 4 were never written; ")
