"""A job runs the code of its profile, whatever more its runner's CPU has."""

import json
import re

import pytest

from equipment import need, need_hardware
from workspace import repeat_arguments, results


@pytest.mark.parametrize("runner", ["x86-avx512", "x86-amx"])
def test_every_runner_of_a_job_makes_the_same_plan(workspace, runner):
    workspace.matrix("onednn, onednn -isa=avx2, mkl, llvm -mcpu=native, llvm -mcpu=haswell")
    workspace.write("ci/jobs.yaml", "jobs: {x86: {host: x86-avx2, matrices: m}}")
    cases = workspace.plan("--job=x86", f"--host={runner}")
    assert cases == workspace.plan("--job=x86")
    assert [(each["status"], each["resolved"].split()[1]) for each in cases] == [
        ("run", "-isa=avx2"),
        ("duplicate", "-isa=avx2"),
        ("run", "-instructions=avx2"),
        ("run", "-mcpu=haswell"),
        ("duplicate", "-mcpu=haswell"),
    ]


def test_a_job_emulates_what_its_profile_lacks_even_if_its_runner_has_it(workspace, host):
    need(host, "qemu-aarch64", "aarch64-linux-gnu-gcc")
    workspace.matrix("llvm -mattr=+sve")
    workspace.write("ci/jobs.yaml", "jobs: {arm: {host: aarch64, matrices: m, emulate: true}}")
    assert [each["status"] for each in workspace.plan("--job=arm", "--host=aarch64-sve")] == ["emulate"]


@pytest.fixture
def older_job(workspace, host):
    """A job that promises a Nehalem, so that this machine has more."""
    need_hardware("avx2" in host.features, "a CPU with AVX2")
    features = ["sse2", "sse3", "ssse3", "sse4_1", "sse4_2", "popcnt", "cx16"]
    promised = json.loads(workspace.command("host", "--json")[1])
    workspace.write("ci/old.json", json.dumps(promised | {"features": features, "llvm_cpu": "nehalem"}))
    return lambda keys: workspace.write("ci/jobs.yaml", f"jobs: {{old: {{host: ci/old.json, {keys}}}}}")


def test_the_libraries_really_keep_to_the_profile(workspace, host, older_job, monkeypatch):
    need(host, "mkl", "onednn")
    monkeypatch.setenv("MKL_VERBOSE", "1")
    monkeypatch.setenv("ONEDNN_VERBOSE", "1")
    workspace.write(
        "matrices/m.yaml", "targets: [onednn, mkl]\nsuites: {op: matmul, workloads: {m: 3, k: 4, n: 5}}"
    )
    older_job("matrices: m")
    result = workspace.run("--matrix-job=old", "-rP", "--matrix-results=r.jsonl")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["onednn_verbose,*isa:Intel SSE4.1"])
    _, mkl = results(workspace.path / "r.jsonl").values()
    if "Intel" in host.cpu:
        assert re.search(r"MKL_VERBOSE .*SSE4\.2\) enabled", str(result.stdout))
        assert mkl["implementation"].endswith("at most sse4_2")
    else:
        assert mkl["implementation"].endswith("MKL's own choice of code, not sse4_2")


def test_a_jobs_failure_is_repeated_under_its_limit(workspace, host, older_job):
    need(host, "mkl")
    workspace.kernels("opmatrix.library_kernel('conv2d', 'mkl')(lambda *_: lambda *tensors: None)")
    workspace.matrix("mkl")
    older_job("matrices: m")
    again = workspace.run(*repeat_arguments(workspace.run("--matrix-job=old")))
    again.assert_outcomes(failed=1)
    again.stdout.fnmatch_lines(["target *mkl, resolved to mkl -instructions=sse4_2 *"])


def test_a_hand_written_tests_native_is_the_profiles(workspace, older_job):
    workspace.write(
        "checks/test_native.py",
        """
        import json, pytest

        @pytest.mark.matrix_targets("llvm -mcpu=native")
        def test_native(target):
            assert json.loads(target)["mcpu"] == "nehalem"
        """,
    )
    older_job("tests: checks")
    workspace.run("--matrix-job=old").assert_outcomes(passed=1)


def test_hidden_features_limit_mkl_too(workspace, host, monkeypatch):
    need(host, "mkl")
    need_hardware("avx2" in host.features, "a CPU with AVX2")
    workspace.matrix("mkl")
    assert "-instructions" not in workspace.plan("--matrix=m")[0]["resolved"]
    monkeypatch.setenv("OPMATRIX_DISABLE_FEATURES", "avx2")
    assert "-instructions=sse4_2" in workspace.plan("--matrix=m")[0]["resolved"]
