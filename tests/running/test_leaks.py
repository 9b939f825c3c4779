"""What one case leaves in a process is charged to that case, and to no other."""

import subprocess

import pytest

from workspace import repeat_arguments, results, table

THREE = "axes: {batch: [1, 2, 3]}"
# What -ffast-math's start-up code does, which newer compilers no longer link into a shared library.
FLUSHING = r"""
__attribute__((constructor)) static void flush(void) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
  __asm__ volatile("msr fpcr, %0" : : "r"(1ul << 24));
#endif
}
"""
SUBTRACT = """
    import ctypes
    import opmatrix

    {at_import}

    @opmatrix.operator("{name}")
    class Subtract(opmatrix.Params):
        n: int

        def inputs(self):
            return {{name: opmatrix.Tensor((self.n,), self.dtype) for name in "ab"}}

        def output(self):
            return opmatrix.Tensor((self.n,), self.dtype)

        def arithmetic(self):
            return opmatrix.Elementwise()

        def reference(self, a, b):
            {in_reference}
            return a - b

    opmatrix.kernel("{name}", target="mine")(lambda params, a, b: a - b)
    """
LOAD = "ctypes.CDLL('./libfast.so')"
ROUND_DOWN = "ctypes.CDLL(None).fesetround(0x400 if os.uname().machine == 'x86_64' else 0x800000)"


def subtraction(workspace, name, at_import="", in_reference=""):
    source = workspace.write("fast.c", FLUSHING)
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", "libfast.so"], cwd=workspace.path, check=True)
    workspace.write(
        f"ops/{name}.py", SUBTRACT.format(name=name, at_import=at_import, in_reference=in_reference)
    )
    return f"{{op: {name}, workloads: {{n: 64}}}}"


def at_batch(workspace, batch, statement, suite=THREE):
    workspace.matrix("mine", suite=suite)
    workspace.kernels(
        f"""
        state = []

        @opmatrix.kernel("conv2d", target="mine")
        def mine(params, data, weight):
            out = right(params, data, weight) + (params.batch in state)
            if params.batch == {batch}:
                {statement}
            return out
        """
    )


def outcomes(workspace):
    return [each["outcome"] for each in results(workspace.path / "r.jsonl").values()]


def test_a_fast_math_library_fails_its_own_kernel_and_no_other(workspace):
    suites = [subtraction(workspace, "fast", at_import=LOAD), subtraction(workspace, "plain")]
    workspace.write("matrices/m.yaml", f"targets: mine\nsuites: [{', '.join(suites)}]")
    result = workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    assert outcomes(workspace) == ["failed", "passed"]
    result.stdout.fnmatch_lines(
        ["special: *", "*loading it set the floating-point mode to *flushed to zero'"]
    )


def test_a_kernel_in_another_file_does_not_flush_because_of_its_operators(workspace):
    suite = subtraction(workspace, "fast", at_import=LOAD)
    workspace.write(
        "ops/plain.py", "import opmatrix\nopmatrix.kernel('fast', 'plain')(lambda _, a, b: a - b)"
    )
    workspace.write("matrices/m.yaml", f"targets: [plain, mine]\nsuites: {suite}")
    assert table(workspace.run("--matrix=m")) == {"plain": {"passed": 1}, "mine": {"failed": 1}}


def test_a_kernel_that_loads_a_fast_math_library_as_it_runs_is_judged_in_that_mode(workspace):
    suite = subtraction(workspace, "lazy")
    workspace.write(
        "ops/late.py",
        f"import ctypes, opmatrix\nopmatrix.kernel('lazy', 'late')(lambda _, a, b: {LOAD} and a - b)",
    )
    workspace.write("matrices/m.yaml", f"targets: late\nsuites: {suite}")
    workspace.run("--matrix=m").stdout.fnmatch_lines(["special: *subnormal*"])


def test_a_reference_that_loads_a_fast_math_library_is_computed_again(workspace):
    workspace.write("matrices/m.yaml", f"targets: mine\nsuites: {subtraction(workspace, 'lazy', '', LOAD)}")
    assert table(workspace.run("--matrix=m")) == {"mine": {"passed": 1}}


def test_a_kernel_that_leaves_another_rounding_mode_is_the_one_that_fails(workspace):
    at_batch(workspace, 2, ROUND_DOWN)
    result = workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    assert outcomes(workspace) == ["passed", "failed", "passed"]
    assert "changed the floating-point mode to 'rounding downward, subnormals kept'" in str(result.stdout)


@pytest.mark.parametrize("processes", ["0", "1"])
def test_a_worker_that_dies_between_cases_fails_the_run_and_no_case(workspace, processes):
    at_batch(workspace, 1, "open('pid', 'w').write(str(os.getpid()))")
    workspace.write(
        "conftest.py",
        """
        import os, signal

        def pytest_runtest_teardown():
            if os.path.exists("pid"):
                os.kill(pid := int(open("pid").read()), signal.SIGSEGV)
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
                os.remove("pid")
        """,
    )
    result = workspace.run("--matrix=m", "--matrix-results=r.jsonl", "-n", processes)
    assert (result.ret, table(result)) == (1, {"mine": {"passed": 3}})
    result.stdout.fnmatch_lines(
        ["ERROR: the worker was killed by SIGSEGV * after *conv2d-c3-6x7-* had ended*"]
    )
    status, _, problems = workspace.command("report", "r.jsonl")
    assert (status, "SIGSEGV" in problems) == (1, True)


def test_a_failure_that_needs_an_earlier_case_says_so_and_its_command_repeats_it(workspace):
    at_batch(workspace, 3, "state.append(4)", suite="axes: {batch: [3, 5, 2, 4]}")
    result = workspace.run("--matrix=m")
    assert table(result) == {"mine": {"passed": 3, "failed": 1}}
    result.stdout.fnmatch_lines(
        ["alone *followed 3 other cases*passes alone*", "*fails again after conv2d-n3-*"]
    )
    assert table(workspace.run(*repeat_arguments(result))) == {"mine": {"passed": 1, "failed": 1}}


def test_named_cases_run_in_the_order_given(workspace):
    at_batch(workspace, 3, "state.append(2)")
    ids = [each["id"] for each in workspace.plan("--matrix=m")]
    assert table(workspace.run(ids[2], ids[1])) == {"mine": {"passed": 1, "failed": 1}}


def test_a_case_that_pytest_timeout_interrupts_harms_no_later_one(workspace):
    # The alarm comes from the kernel, so that the test doesn't depend on how long anything takes.
    at_batch(workspace, 1, "os.kill(os.getppid(), signal.SIGALRM); time.sleep(0.2)")
    arguments = [
        "--matrix=m",
        "--matrix-results=r.jsonl",
        "--timeout=600",
        "-o",
        f"pythonpath={workspace.support}",
    ]
    result = workspace.pytester.runpytest_subprocess(*arguments)
    assert outcomes(workspace) == ["failed", "passed", "passed"]
    assert table(result) == {"mine": {"failed": 1, "passed": 2}}


def test_a_killed_oracle_is_named(workspace):
    siblings = "psutil.Process(os.getppid()).children()"
    others = f"[it for it in {siblings} if it.pid != os.getpid() and 'process.child' in str(it.cmdline())]"
    at_batch(
        workspace,
        2,
        f"import psutil; [it.kill() for it in {others} if it.status() != 'zombie']; time.sleep(0.05)",
    )
    result = workspace.pytester.runpytest_subprocess("--matrix=m", "-o", f"pythonpath={workspace.support}")
    assert table(result) == {"mine": {"passed": 2, "failed": 1}}
    assert "wasn't checked: the oracle's worker was killed by SIGKILL" in str(result.stdout)
