"""A mistake in a compiled library's path or names is red. A limit of the host, or of the library, isn't."""

import subprocess

import pytest

from equipment import need
from native import build_library, relu
from workspace import results, table

PASSING = """
import numpy, opmatrix
opmatrix.kernel("relu", target="good")(lambda params, data: numpy.where(data < 0, 0, data))
"""


@pytest.fixture
def project(workspace, host):
    need(host, "gcc")
    workspace.write("ops/passing.py", PASSING)

    def matrix(*paths, suites="{op: relu, workloads: {shape: 8}}", top=""):
        targets = ", ".join(f"library -path={each}" for each in paths)
        workspace.write("matrices/m.yaml", f"targets: [good, {targets}]\nsuites: {suites}\n{top}")

    def outcomes():
        """The exit status, and the outcome and the reason of each of the libraries' cases."""
        status = workspace.run("--matrix=m", "--matrix-results=r.jsonl").ret
        cases = (each for each in results(workspace.path / "r.jsonl").values() if each["target"] != "good")
        return status, list(cases)

    workspace.libraries, workspace.outcomes = matrix, outcomes
    return workspace


def for_another_cpu(path, host):
    """Only the header is changed, which is all that the loader would read."""
    content = bytearray(path.read_bytes())
    content[18] = 62 if host.arch == "aarch64" else 183
    path.write_bytes(content)


def test_a_path_that_names_no_library_fails_with_the_cause(project, host):
    build_library(project, relu(), name="libkernels.so")
    build_library(project, relu(), "-c", name="k.o")
    (project.path / "link.so").symlink_to("gone.so")
    project.write("empty.so", "")
    build_library(project, relu(), name="foreign.so")
    for_another_cpu(project.path / "foreign.so", host)
    causes = {
        "libkernel.so": "build it, or correct -path (did you mean 'libkernels.so'?)",
        "link.so": "there is no file at",
        "k.c/libk.so": "there is no file at",
        "ops": "is a folder",
        "k.c": "isn't a shared library",
        "k.o": "isn't a shared library",
        "empty.so": "isn't a shared library",
        f"foreign.so -mtriple={host.arch}": "correct -path or -mtriple",
    }
    project.libraries(*causes)
    status, out, err = project.command("plan", "--matrix=m")
    assert (status, [each for each in causes.values() if each not in err]) == (1, []), out
    project.libraries("libkernel.so", top="known_failures: {where: {op: relu}, check: error, reason: any}")
    status, (case,) = project.outcomes()
    assert (status, case["outcome"], causes["libkernel.so"] in case["reason"]) == (1, "failed", True)


def test_a_library_that_is_not_built_stops_only_the_runs_that_select_it(project):
    project.libraries("unbuilt.so")
    assert project.run("--matrix=m").ret == 1
    for narrowed in ("--matrix-target=good", "-kgood"):
        assert project.run("--matrix=m", narrowed).ret == 0
    project.write("ci/jobs.yaml", "jobs: {x86: {host: x86-avx2, matrices: m}}")
    for options in (["--host=x86-avx2", "--matrix=m"], ["--job=x86"], ["--job=x86", "--host=x86-amx"]):
        assert [each["status"] for each in project.plan(*options)] == ["run", "run"]
    assert project.audit("--matrix=m")["findings"] == []


def test_a_library_for_another_machine_is_unavailable(project, host):
    build_library(project, relu())
    for_another_cpu(project.path / "libk.so", host)
    (project.path / "libk.dylib").write_bytes(bytes.fromhex("cffaedfe 0c000001 00000000 06000000"))
    project.libraries("libk.so", "libk.dylib", "unbuilt.so -mtriple=s390x")
    status, cases = project.outcomes()
    assert (status, [each["outcome"] for each in cases]) == (0, ["unavailable"] * 3)
    assert "libk.dylib is built for aarch64 darwin" in cases[1]["reason"]


def test_a_kernel_under_a_wrong_name_fails_and_a_missing_one_is_unsupported(project):
    rename = "rename it __tvm_ffi_"
    causes = {
        "relu": (
            "int __tvm_ffi_reul(void)",
            f"exports __tvm_ffi_reul, which is no kernel's name; {rename}relu",
        ),
        "sigmoid": ("int __tvm_ffi_sigmod_fp32(void)", f"{rename}sigmoid_fp32"),
        "multiply": ("int __tvm_ffi_multiply_float32(void)", f"{rename}multiply_fp32"),
        "layer_norm": ("int __tvm_ffi_LayerNorm(void)", f"{rename}layer_norm"),
        "add": ("int _tvm_fi_add(void)", f"{rename}add"),
        "sum": ('__attribute__((visibility("hidden"), used)) int __tvm_ffi_sum(void)', "doesn't export it"),
        "exp": ("int exp_fp32(void)", "without TVM-FFI's prefix"),
        # These are other operators, or other dtypes.
        "tanh": ("int __tvm_ffi_tan(void)", "exports neither"),
        "log": ("int __tvm_ffi_log2_fp32(void)", "exports neither"),
        "maximum": ("int __tvm_ffi_maximum_fp16(void)", "exports neither"),
        "max": ("int __tvm_ffi_max_fp64(void)", "exports neither"),
    }
    build_library(project, "".join(f"{head} {{ return 0; }}\n" for head, _ in causes.values()))
    suites = ", ".join(f"{{op: {op}, workloads: {{shape: [2, 4]}}}}" for op in causes)
    project.libraries("libk.so", suites=f"[{suites}]")
    status, cases = project.outcomes()
    assert (status, len(cases)) == (1, len(causes))
    for case in cases:
        cause = causes[case["op"]][1]
        assert cause in case["reason"]
        assert case["outcome"] == ("unsupported" if cause == "exports neither" else "failed")


def test_a_kernel_with_a_cpp_name_fails(project, host):
    need(host, "g++")
    project.write("k.cc", "int __tvm_ffi_relu(void *, void *, int, void *) { return 0; }")
    subprocess.run(["g++", "-shared", "-fPIC", "-s", "k.cc", "-o", "libk.so"], cwd=project.path, check=True)
    project.libraries("libk.so")
    status, (case,) = project.outcomes()
    assert (status, 'declare it extern "C"' in case["reason"]) == (1, True)


def test_a_matrix_fails_on_a_library_that_has_none_of_its_operators(project):
    build_library(project, relu().replace("relu", "my_relu"))
    project.libraries("libk.so")
    result = project.run("--matrix=m")
    assert table(result) == {"good": {"passed": 1}, "library -path=libk.so": {"failed": 1}}
    result.stdout.fnmatch_lines(["*for no operator that the matrix lists it for, *__tvm_ffi_my_relu*"])
