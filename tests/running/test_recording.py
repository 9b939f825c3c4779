"""What a result says of its worker: the libraries under test, and the number of threads."""

import pytest

from workspace import repeat_arguments, results

COUNTING = """
@opmatrix.kernel("conv2d", target="racy")
def racy(params, *inputs):
    counts = {os.environ[name] for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")}
    return right(params, *inputs) * (-1 if counts == {"3"} else 1)
"""


def only_result(workspace, *arguments):
    run = workspace.run(*arguments, "--matrix-results=r.jsonl")
    (record,) = results(workspace.path / "r.jsonl").values()
    return run, record


def test_a_failure_that_needs_its_threads_repeats_and_shrinks_with_them(workspace, monkeypatch):
    workspace.kernels(COUNTING)
    workspace.matrix("racy", "{in_channels: 2, size: 2, out_channels: 2, kernel: 1}")
    run, record = only_result(workspace, "--matrix=m", "--matrix-threads=3")
    assert (record["outcome"], record["threads"]) == ("failed", 3)
    monkeypatch.setenv("MKL_NUM_THREADS", "1")
    assert only_result(workspace, *repeat_arguments(run))[1]["outcome"] == "failed"
    assert workspace.command("shrink", *repeat_arguments(run))[0] == 0
    _, record = only_result(workspace, "--matrix=m")
    assert (record["reason"].partition(":")[0], record["threads"]) == ("threads", 1)


@pytest.mark.parametrize("count", ["0", "1025", "two"])
def test_a_bad_count_is_refused(workspace, count):
    assert "from 1 to 1024" in workspace.refusal("--matrix=conv2d", f"--matrix-threads={count}")


def test_a_python_kernel_records_the_packages_that_it_imports_as_it_runs(workspace):
    import numpy
    import psutil
    import yaml

    workspace.write("helper.py", "__version__ = 'of the project'")
    workspace.kernels("""
        import helper, psutil

        @opmatrix.kernel("conv2d", target="late")
        def late(params, *inputs):
            import yaml
            return right(params, *inputs)
        """)
    workspace.matrix("late")
    versions = {each.__name__: each.__version__ for each in (numpy, psutil, yaml)}
    assert only_result(workspace, "--matrix=m")[1]["libraries"] == versions
