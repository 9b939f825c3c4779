"""Each cause is brought about for real."""

import ctypes.util
import re
from contextlib import closing
from dataclasses import replace

import pytest

from equipment import need, need_hardware
from native import RELU, build_library, relu
from opmatrix.backends.mkl.description import MKL
from opmatrix.backends.onednn.stale import ONEDNN
from opmatrix.base.process.recorder import WorkerRecord
from opmatrix.planning.client import make_plan
from opmatrix.planning.request import Request
from opmatrix.plugin.rootdir import find_project
from opmatrix.running.diagnosis.instructions import illegal_instruction
from opmatrix.running.runner import Runner, Settings
from workspace import table

OLD_ONEDNN = "libdnnl.so.2"


@pytest.fixture
def x86(host):
    need_hardware(host.arch == "x86_64", "an x86 CPU")


@pytest.fixture
def old_onednn(host, x86):
    need(host, "onednn", "gcc")
    if host.libraries["onednn"] == OLD_ONEDNN:
        pytest.skip("not installed: onednn 3")
    if ctypes.util.find_library("dnnl") != OLD_ONEDNN:
        pytest.skip("not installed: libdnnl2")


def test_two_openmp_runtimes_are_named_with_who_loaded_each(workspace, host, x86):
    need(host, "mkl", "onednn")
    mkl, onednn = (each.copies()[0].path for each in (MKL, ONEDNN))
    workspace.matrix("both")
    workspace.kernels(
        f"""
        @opmatrix.kernel("conv2d", target="both")
        def both(params, *inputs):
            ctypes.CDLL({mkl!r}).MKL_Get_Max_Threads()
            ctypes.CDLL({onednn!r})
            return ctypes.string_at(0) if os.getenv("CRASH") else right(params, *inputs)
        """
    )
    status, targets, _ = workspace.doctor("--matrix=m")
    (cause,) = targets["both"]["causes"]
    assert (status, targets["both"]["health"]) == (1, "broken")
    intel, gnu = cause.split("; and ")
    assert cause.startswith("two OpenMP runtimes")
    assert re.search(r"libiomp5\.so, loaded by .*libmkl_rt\.so.* for .*ops/mine\.py:9$", intel)
    assert re.search(r"libgomp\.so\.1, loaded by libdnnl\.so.* for .*ops/mine\.py:10\.", gnu)
    versions = {each["path"]: each["version"] for each in targets["both"]["libraries"]}
    assert versions[mkl] == f"mkl {host.libraries['mkl']}"
    assert versions[onednn].startswith("3.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRASH", "1")
        crashed = workspace.run("--matrix=m")
    crashed.stdout.fnmatch_lines(
        ["crash *SIGSEGV*", f"cause      {cause}", "*mine.py*in both", f"*{onednn} (3.*"]
    )


def test_a_stale_onednn_in_a_users_library_is_named_with_the_one_that_it_shadows(workspace, old_onednn):
    workspace.write("matrices/m.yaml", RELU)
    source = "const int *dnnl_version(void);\n" + relu("if (*dnnl_version() < 3) __builtin_abort()")
    build_library(workspace, source, f"-l:{OLD_ONEDNN}")
    wanted = ONEDNN.copies()[0].path
    workspace.run("--matrix=m").stdout.fnmatch_lines(
        [
            "crash *SIGABRT*",
            f"cause      stale oneDNN: */libdnnl.so.2.* is version 2.*by libk.so*shadows 3.* at {wanted};*",
        ]
    )


def test_the_doctor_tells_a_stale_onednn_that_shadows_from_one_that_lies_about(
    workspace, old_onednn, monkeypatch
):
    workspace.matrix("onednn")
    status, targets, (note,) = workspace.doctor("--matrix=m")
    assert (status, targets["onednn"]["health"], note.startswith("a stale oneDNN 2.")) == (0, "ok", True)
    monkeypatch.setenv("LD_PRELOAD", OLD_ONEDNN)
    status, targets, notes = workspace.doctor("--matrix=m")
    assert (status, targets["onednn"]["health"], notes) == (1, "broken", [])
    assert "loaded by LD_PRELOAD. It shadows 3." in targets["onednn"]["causes"][0]


def test_avx512_in_a_library_on_an_emulated_haswell(workspace, host, x86):
    need(host, "qemu-x86_64", "gcc")
    workspace.write("matrices/m.yaml", RELU)
    build_library(
        workspace,
        "#include <immintrin.h>\n" + relu("_mm512_storeu_ps(out, _mm512_loadu_ps(in))"),
        "-mavx512f",
    )
    result = workspace.run("--matrix=m", "--matrix-wrapper=qemu-x86_64 -cpu Haswell")
    result.stdout.fnmatch_lines(["crash *SIGILL*", "cause      illegal instruction: *that this CPU lacks*"])


def test_an_illegal_instruction_on_the_real_cpu_is_shown_with_its_function(workspace, host, x86):
    need(host, "gcc")
    workspace.write("matrices/m.yaml", RELU)
    build_library(workspace, relu('__asm__(".byte 0x62, 0xf1, 0x78, 0x68, 0x10, 0xc0")'))  # a bad EVEX prefix
    workspace.run("--matrix=m").stdout.fnmatch_lines(
        [
            "crash *SIGILL*",
            "cause      illegal instruction: the bytes 62 f1 78 68 start an AVX-512 instruction*",
            "*libk.so(__tvm_ffi_relu+*",
        ]
    )


@pytest.mark.parametrize(
    ("target", "emulator", "missing"),
    [
        (
            "llvm -mcpu=skylake-avx512",
            "qemu-x86_64 -cpu Haswell",
            "avx512f, avx512cd, avx512dq, avx512bw, avx512vl",
        ),
        ("llvm -mcpu=neoverse-n1", "qemu-aarch64 -cpu cortex-a53", "lse, rcpc, rdm, fp16, dotprod"),
    ],
    ids=["x86", "arm"],
)
def test_tvms_code_on_a_cpu_that_lacks_what_the_plan_was_told(
    workspace, host, x86, target, emulator, missing
):
    need(host, "qemu-x86_64", "qemu-aarch64", "aarch64-linux-gnu-gcc")
    workspace.write(
        "matrices/m.yaml", f"targets: [{target}]\nsuites: {{op: add, workloads: {{shape: 64, dtype: fp16}}}}"
    )
    workspace.write("matrices/n.yaml", f"targets: [{target}]\nsuites: {{op: add, workloads: {{shape: 64}}}}")
    project, (matrix, profile) = (
        find_project(),
        ("m", "aarch64") if "neoverse" in target else ("n", "x86-avx512"),
    )
    (planned,) = make_plan(project, Request(workspace.path, "--", (matrix,), profile=profile)).cases
    planned = replace(planned, resolved=replace(planned.resolved, emulator=(*emulator.split(),)))
    runner = Runner(project, Settings())
    with closing(runner.pool):
        execution = runner.run(planned)
        (cause,) = runner.diagnose(planned, execution).causes
    assert [each.theme for each in execution.findings] == ["SIGILL"]
    assert f"The code needs {missing}, which the CPU that ran it lacks" in cause
    assert cause.endswith(f"OPMATRIX_DISABLE_FEATURES={missing.replace(' ', '')}")


@pytest.mark.parametrize(
    ("arch", "code", "words", "said"),
    [
        ("x86_64", "0f0b9090", "0 " * 16, "no CPU feature is missing"),
        ("aarch64", "00000000", "3 0", "no CPU feature is missing"),
        ("aarch64", "e0e39825", "3 0", "an SVE instruction. The code needs sve, which"),  # ptrue p0.s
        ("aarch64", "ff0008c0", "3 0", "an SME instruction. The code needs sme, which"),  # zero {za}
        ("x86_64", "62f27e48", "ffffffff " * 16, "an AVX-512 instruction that this CPU lacks"),
    ],
)
def test_an_instruction_names_its_family(arch, code, words, said):
    assert said in illegal_instruction(
        WorkerRecord(instruction=bytes.fromhex(code), feature_words=words), arch, set()
    )


def test_a_hang_shows_the_native_stack(workspace, host):
    need(host, "gcc")
    workspace.write("matrices/m.yaml", RELU)
    waiting = (
        "#include <unistd.h>\n__attribute__((noinline)) void wait_for_ever(void) { for (;;) pause(); }\n"
    )
    build_library(workspace, waiting + relu("wait_for_ever()"))
    result = workspace.run("--matrix=m", "--matrix-timeout=2")
    assert list(table(result).values()) == [{"failed": 1}]
    result.stdout.fnmatch_lines(["cause      a hang*", "*libk.so(wait_for_ever+*", "*/libk.so"])


def test_a_forked_childs_end_is_not_taken_for_the_workers(workspace):
    workspace.matrix("forks")
    workspace.kernels(
        """
        @opmatrix.kernel("conv2d", target="forks")
        def forks(params, *inputs):
            if not (child := os.fork()):
                (lambda: time.sleep(99))()
            time.sleep(0.2)
            os.kill(child, signal.SIGTERM)
            time.sleep(99)
        """
    )
    workspace.run("--matrix=m", "--matrix-timeout=1").stdout.fnmatch_lines(["cause      a hang in forks *"])
