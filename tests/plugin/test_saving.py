"""`--matrix-save`."""

import numpy as np
from opmatrix.ops.conv2d.definition import Conv2d

from loop_conv2d import right


def test_a_failures_arrays(workspace):
    workspace.matrix("good, off", suite="axes: {dtype: bf16}")
    workspace.kernels("opmatrix.kernel('conv2d', 'off')(lambda *each: -right(*each))")
    result = workspace.run("--matrix=m", "--matrix-save=out")
    folder = workspace.path / "out" / "conv2d-c3-6x7-o5-k3-bf16-off"
    exact, random, *special = sorted(workspace.path.glob("out/*/*"))
    assert (exact, random) == (folder / "exact.npz", folder / "random.npz")
    assert {(each.parent, each.name.partition("-")[0]) for each in special} == {(folder, "special")}
    result.stdout.fnmatch_lines([f"saved      {folder / 'exact.npz'}"])
    saved = np.load(folder / "exact.npz")
    assert set(saved) == {"data", "weight", "output", "reference", "lowest", "highest"}
    params = Conv2d(in_channels=3, size=(6, 7), out_channels=5, kernel=3)
    assert (right(params, saved["data"], saved["weight"]) == saved["reference"]).all()
    assert (saved["output"] == -saved["lowest"]).all()


def test_a_crash_leaves_the_inputs_that_caused_it_and_a_known_failure_nothing(workspace):
    known = "known_failures: {where: {target: llvm}, check: special, reason: NaN}"
    workspace.write(
        "matrices/m.yaml", f"targets: [llvm, x]\nsuites: {{op: relu, axes: {{shape: 3}}}}\n{known}"
    )
    workspace.kernels(
        "opmatrix.kernel('relu', 'x')(lambda _, x: os.abort() if np.isinf(x).any() else x.clip(0))"
    )
    workspace.run("--matrix=m", "--matrix-save=out").assert_outcomes(failed=1, xfailed=1)
    (path,) = workspace.path.glob("out/*/*")
    assert path.name == "crash-SIGABRT.npz"
    assert np.isinf(np.load(path)["data"]).any()
    assert "output" not in np.load(path)


def test_a_file_that_cannot_be_written_does_not_hide_the_failure(workspace):
    workspace.matrix("off")
    workspace.kernels("opmatrix.kernel('conv2d', 'off')(lambda *each: -right(*each))")
    workspace.write("out/conv2d-c3-6x7-o5-k3-fp32-off", "in the way")
    result = workspace.run("--matrix=m", "--matrix-save=out")
    result.stdout.fnmatch_lines(["exact      100 of 100 *", "saved      can't write *exact.npz: File exists"])
