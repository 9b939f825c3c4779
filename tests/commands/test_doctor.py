import pytest


def test_the_doctor_finds_a_projects_own_kernels_and_their_hang(workspace):
    workspace.kernels("opmatrix.kernel('relu', target='stuck')(lambda params, data: time.sleep(99))")
    status, out, err = workspace.command(
        "doctor", "--timeout=2", "--target=stuck", "--target=good", "--target=metal"
    )
    assert (status, err) == (1, "opmatrix: stuck is broken\nopmatrix: metal is unavailable\n")
    pytest.LineMatcher(out.splitlines()).fnmatch_lines(
        ["stuck: broken", "*fails timeout*", "  cause      a hang in <lambda> (mine.py:6)*", "good: ok"]
    )


def test_with_no_options_the_doctor_tries_every_backend_and_the_projects_kernels(workspace, host):
    workspace.kernels()
    status, targets, _ = workspace.doctor()
    assert status == 0
    assert {"llvm", "cuda", "opencl", "mkl", "onednn", "good"} <= targets.keys()
    assert (targets["llvm"]["health"], targets["good"]["health"]) == ("ok", "ok")
    compiler = next(each for each in targets["llvm"]["libraries"] if "libtvm_compiler" in each["path"])
    assert host.libraries["tvm"] in compiler["version"]


def test_the_doctor_goes_on_past_a_tvm_that_does_not_import(workspace):
    workspace.kernels()
    workspace.write("fork/tvm/__init__.py", "raise OSError('no libLLVM')")
    workspace.write("pytest.ini", "[pytest]\npythonpath = fork")
    status, targets, _ = workspace.doctor()
    (with_tvm,) = (each for name, each in targets.items() if name.startswith("llvm"))
    assert (status, with_tvm["health"], targets["good"]["health"]) == (1, "broken", "ok")
    assert "no libLLVM" in with_tvm["remarks"][0]
