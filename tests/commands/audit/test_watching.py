"""`pytest --matrix-audit`. Most tests build for TVM's `c` target, whose code is compared without a worker."""

import re
import sys
import textwrap

import pytest
import tvm
from tvm.tirx import build as bound_before_the_plugin

from opmatrix.api.registry import REGISTRY

HELPERS = """
import sys
sys.modules.setdefault("torch", None)  # TVM would spend a second on importing it
import numpy, pytest, tvm
from tvm import te

C, ARM = "c", {"kind": "c", "device": "arm_cpu"}
SAME = [C, ARM]

def use(value): pass

def add(size=4):
    a = te.placeholder((size,), name="a")
    return te.create_prim_func([a, te.compute((size,), lambda i: a[i] + 1, name="b")])

def check(target, size=4, seed=0):
    bool(seed)
    return tvm.compile(add(size), target)
"""
PAIR = "'c -device=arm_cpu' gave the same code as 'c'"


def write(workspace, source, name="test_it.py"):
    """The source starts on line 2."""
    workspace.write("helpers.py", HELPERS)
    workspace.write(name, "from helpers import *\n" + textwrap.dedent(source).lstrip("\n"))


def section(result):
    start = next(at for at, line in enumerate(result.outlines) if " opmatrix: audit " in line)
    return "\n".join(result.outlines[start + 1 : -1]).strip()


def findings(result):
    return set(re.findall(r"(?m)^(\S+:\d+: \d+ duplicate \w+), ", section(result)))


def seconds(result):
    return [float(each) for each in re.findall(r"(?m)^\S+: \d+ duplicate \w+, (\S+) s", section(result))]


@pytest.fixture
def audit(workspace):
    def run(source, *arguments):
        write(workspace, source)
        return workspace.run("--matrix-audit", *arguments)

    return run


def test_machine_code_under_xdist(workspace):
    """TVM is imported after the plugin here, and LLVM's objects are compared."""
    write(workspace, "for target in SAME: check(target)", "conftest.py")
    source = """
        import os, numpy as np
        def x86(cpu): return {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": cpu}
        @pytest.mark.parametrize("size", [64, 128])
        @pytest.mark.parametrize("cpu", ["x86-64", "haswell", "core-avx2"])
        def test_cpus(cpu, size):
            check(x86(cpu), size)
        def test_the_module_still_runs():
            for target in ["llvm", {"kind": "llvm", "device": "arm_cpu"}, {"kind": "llvm", "jit": "mcjit"}]:
                a, b = (tvm.runtime.tensor(np.ones(4, "float32")) for _ in "ab")
                check(target)(a, b)
                assert b.numpy().tolist() == [2] * 4
        def test_ir_of_which_llvm_can_make_no_object():
            a = te.placeholder((1,), "int32")
            crc = lambda i: tvm.tirx.call_llvm_pure_intrin("int32", "llvm.x86.sse42.crc32.32.32", a[i], a[i])
            for cpu in ["x86-64", "nehalem"]:
                tvm.compile(te.create_prim_func([a, te.compute((1,), crc)]), x86(cpu))
        def test_crash():
            os._exit(1)
    """
    write(workspace, source)
    arguments = ["--matrix-audit", "-q", "-n2", "--max-worker-restart=0", "--dist=load"]
    result = workspace.pytester.runpytest_subprocess(*arguments)
    assert findings(result) == {
        "conftest.py:2: 1 duplicate build",
        "test_it.py:6: 2 duplicate tests",
        "test_it.py:9: 1 duplicate build",
    }
    result.stdout.fnmatch_lines_random(
        [
            "  'llvm -mcpu=core-avx2' gave the same code as 'llvm -mcpu=haswell' in 2 of 2 tests",
            "  first: test_cpus[[]core-avx2-64], which repeats test_cpus[[]haswell-64]",
            "  1: no machine code could be made: the worker *",
            "1 test left no record: *",
        ]
    )
    result.assert_outcomes(passed=8, failed=1)


def test_every_way_to_build_is_seen(audit, monkeypatch):
    monkeypatch.setattr(tvm, "early_build", bound_before_the_plugin, raising=False)
    result = audit(
        """
        from concurrent.futures import ThreadPoolExecutor
        from tvm import build, relax
        def in_scope(target):
            with tvm.target.Target(target):
                tvm.compile(add())
        def by_relax(target):
            x, builder = relax.Var("x", relax.TensorType((4,), "float32")), relax.BlockBuilder()
            with builder.function("main", [x]):
                builder.emit_func_output(relax.op.add(x, x))
            relax.build(builder.get(), tvm.target.Target(target))
        WAYS = [
            lambda target: build(add(), target),
            lambda target: tvm.tirx.build(mod=add(), target=tvm.target.Target(target)),
            lambda target: tvm.early_build(add(), target),
            lambda target: tvm.compile(add().with_attr("target", tvm.target.Target(target, host=target))),
            lambda target: ThreadPoolExecutor().submit(check, target).result(),
            in_scope,
            by_relax,
        ]
        @pytest.mark.parametrize("way", WAYS)
        @pytest.mark.parametrize("target", SAME)
        def test_it(way, target):
            way(target)
        """,
        "-p",
        "no:xdist",
    )
    result.assert_outcomes(passed=14)
    assert findings(result) == {"test_it.py:23: 7 duplicate tests"}
    assert not hasattr(bound_before_the_plugin, "__wrapped__")
    assert bound_before_the_plugin.__code__.co_name == "build"


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("for target in SAME: check(target)", "3: 1 duplicate build"),
        ("[check(target) for target in SAME]", "3: 1 duplicate build"),
        ("check(C)\ncheck(ARM)", "4: 1 duplicate build"),
        ("tvm.compile(add(), C)\ntvm.compile(add(), ARM)", "4: 1 duplicate build"),
        ("for seed in (1, 2):\n  for target in SAME:\n    check(target, seed=seed)", "4: 2 duplicate builds"),
        ("for target in SAME:\n  for size in (1, 2):\n    check(target, size)", "3: 2 duplicate builds"),
        ("for name in 'pq': check(dict(p=C, q=ARM)[name])", "3: 1 duplicate build"),
        ("for i, t in enumerate(SAME):\n  print(i)\n  assert check(t), f'turn {i}'", "3: 1 duplicate build"),
        ("got = {}\nfor name, t in zip('pq', SAME): got[name] = check(t)", "4: 1 duplicate build"),
        ("for t, dev in [(it, tvm.cpu()) for it in SAME]: check(t, seed=dev)", "3: 1 duplicate build"),
        ("for t in SAME: check(t, seed=numpy.ones(1))", "3: 1 duplicate build"),
        ("left = SAME[:]\nwhile left: check(left.pop())", "4: 1 duplicate build"),
    ],
)
def test_turns_and_calls(audit, body, found):
    result = audit(f"def test_it():\n{textwrap.indent(body, '    ')}")
    assert findings(result) == {f"test_it.py:{found}"}


@pytest.mark.parametrize(
    ("source", "aside"),
    [
        ("def test_it():\n  for target in [C, C, {'kind': 'c'}]: check(target)", ""),
        ("def test_it():\n  check(C, 4)\n  check(ARM, 5)", ""),
        ("def test_a(): assert check(C)\ndef test_b(): check(ARM).mod.kind", ""),
        ("@pytest.mark.parametrize('seed', [1, 2])\ndef test_it(seed): check(C)", ""),
        ("@pytest.mark.parametrize('t', SAME)\ndef test_it(t): assert check(t) and t == C", ""),
        ("def test_it():\n  for seed, t in enumerate(SAME): use(seed), check(t)", "test_it.py:3 (seed)"),
        ("def test_it():\n  for t in SAME: check(t, seed=numpy.full(1, len(t)))", "test_it.py:3 (seed)"),
        ("def test_a(): check(C, seed=1)\ndef test_b(): check(ARM, seed=2)", ""),
        ("def test_it():\n  for n, t in enumerate(SAME): print(use(n), check(t))", "test_it.py:3 (n)"),
        ("def test_a(): use(check(C))\ndef test_b(): check(ARM)", ""),
        ("def test_it():\n  check(C, seed=1)\n  check(ARM, seed=2)", "test_it.py:4 (seed)"),
        ("def test_it():\n  for t in SAME: check(t, seed=add(len(t)))", "test_it.py:3 (seed)"),
        ("def test_it():\n  for t in SAME: check(t, seed=object())", "test_it.py:3 (seed)"),
        ("@pytest.mark.parametrize('t,x', zip(SAME, 'pq'))\ndef test_it(t, x): check(t) == x", "py:3 (x)"),
        ("@pytest.mark.parametrize('c', [*enumerate(SAME)])\ndef test_it(c): check(c[1])", "py:3 (c)"),
        ("def test_a(): check(C) == 'p'\ndef test_b(): check(ARM) == 'q'", "py:3 (constant 2)"),
    ],
)
def test_no_false_finding(audit, source, aside):
    text = section(audit(source))
    assert text.splitlines()[0].endswith(", and found no duplicate.")
    assert text.endswith(aside or "no duplicate.")


def test_an_expectation_is_not_taken_for_one_of_the_targets_features(audit):
    source = """
        @pytest.mark.parametrize("name, expected", [("+neon", False), ("+sme", True)])
        def test_it(name, expected):
            host = {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mattr": [name]}
            check(tvm.target.Target(C, host=host))
            use(expected)
    """
    assert section(audit(source)).endswith("test_it.py:3 (expected)")


def test_a_parameter_counts_only_if_the_test_or_a_fixture_uses_it(audit):
    source = """
        @pytest.mark.parametrize("name, target", zip(["host", "board"], SAME))
        def test_named(name, target): check(target)
        @pytest.fixture
        def data(seed): return seed
        @pytest.mark.parametrize("seed, target", enumerate(SAME))
        def test_seeded(seed, target, data): check(target, 5) == data
    """
    result = audit(source)
    assert findings(result) == {"test_it.py:3: 1 duplicate test"}
    assert section(result).endswith("test_it.py:7 (seed)")


def test_any_two_tests_may_share_a_helper(audit, workspace):
    write(workspace, "def test_host():\n  check(C, 5)\n  check(C, 6)", "test_host.py")
    result = audit("def test_arm():\n  check(size=6, target=tvm.target.Target(ARM))\n  check(ARM, 7)")
    assert findings(result) == {"test_it.py:3: 1 duplicate build"}
    assert f"{PAIR} in 1 of 1 build\n  first: test_arm, which repeats test_host.py::test_host" in section(
        result
    )


def test_tests_classes_and_fixtures(audit):
    result = audit(
        """
        import unittest
        def test_plain():
            "A docstring."
            check("c")
        def test_arm():
            check(tvm.target.Target({"kind": "c", "device": "arm_cpu"}))
        class Plain(unittest.TestCase):
            target = C
            def test_it(self):
                check(self.target, 5)
        class Arm(Plain):
            target = ARM
        class ArmWithOtherData(Arm):
            seed = 1
        @pytest.fixture(scope="module", params=SAME)
        def library(request):
            return check(request.param, 6)
        def test_builds(library): pass
        def test_borrows(library): assert library
        """
    )
    assert findings(result) == {f"test_it.py:{line}: 1 duplicate test" for line in (6, 10, 19, 20)}
    assert "test_it.py:10 (self.seed)" in section(result)


def test_a_test_is_a_duplicate_only_as_far_as_its_builds_are(audit):
    result = audit(
        """
        import time
        @pytest.mark.parametrize("target", SAME)
        def test_partly(target):
            check(target)
            check(target, 5 + len(target))
        @pytest.mark.parametrize("size", [1, 2, 3])
        @pytest.mark.parametrize("target", SAME)
        def test_for_some_sizes(target, size):
            check(target, size if size < 3 else 5 + len(target))
            time.sleep(0.2 * (target is ARM))
        """
    )
    assert findings(result) == {"test_it.py:4: 1 duplicate build", "test_it.py:9: 2 duplicate tests"}
    result.stdout.fnmatch_lines([f"  {PAIR} in 2 of 3 tests", "  remedy: keep the target, *"])
    assert seconds(result) == sorted(seconds(result), reverse=True)
    assert seconds(result)[0] >= 0.4


def test_devices_and_their_hosts(audit):
    result = audit(
        """
        def on_gpu(target):
            schedule = tvm.s_tir.Schedule(add())
            schedule.bind(schedule.get_loops("b")[0], "threadIdx.x")
            tvm.compile(schedule.mod, tvm.target.Target(target, host=C))
        @pytest.mark.parametrize("target", ["opencl", {"kind": "opencl", "device": "mali"}, "metal"])
        def test_opencl(target): on_gpu(target)
        def test_cuda():
            for target in [{"kind": "cuda", "arch": "sm_80"}, "nvidia/nvidia-a100", "nvidia/nvidia-t4"]:
                on_gpu(target)
        """
    )
    result.assert_outcomes(passed=4)
    assert findings(result) == {"test_it.py:7: 1 duplicate test", "test_it.py:9: 1 duplicate build"}


def test_outcomes_and_tracebacks_stay(audit, workspace):
    source = """
        import inspect, traceback, weakref
        def test_raises(): tvm.compile(add(), "no-such-target")
        def test_skips(): check(C), pytest.skip()
        def test_in_a_fixture(broken): pass
        def test_frames():
            with pytest.raises(AssertionError) as raised:
                tvm.tirx.build(None)
            assert [each.name for each in traceback.extract_tb(raised.tb)] == ["test_frames", "build"]
            assert list(inspect.signature(tvm.tirx.build).parameters)[:2] == ["mod", "target"]
        def test_nothing_is_kept_alive():
            data = {1}
            alive = weakref.ref(data)
            check(C, seed=data)
            del data
            assert not alive()
        def test_locals():
            mine, data = None, 1
            mine = locals()
            check(C)
            assert mine["data"] == 1
    """
    write(workspace, "@pytest.fixture\ndef broken(): 1 / 0", "conftest.py")
    watched, plain = audit(source, "-q", "--tb=short"), workspace.run("-q", "--tb=short")
    watched.assert_outcomes(passed=3, failed=1, skipped=1, errors=1)
    assert watched.ret == plain.ret
    assert watched.outlines[: len(plain.outlines) - 1] == plain.outlines[:-1]
    assert "2 builds couldn't be compared:\n  2: the build raised an exception" in section(watched)


def test_a_suite_without_tvm_imports_none(workspace):
    workspace.write(
        "test_it.py", "import sys\ndef test_it(): assert not {'tvm', 'numpy'} & sys.modules.keys()"
    )
    result = workspace.pytester.runpytest_subprocess("--matrix-audit", "-q")
    assert result.ret == 0
    assert "Nothing was compared: 1 test ran, and no build was seen (TVM was never imported)." in section(
        result
    )


def test_a_tvm_that_is_too_old(audit, monkeypatch):
    monkeypatch.delitem(sys.modules, "tvm.tirx.build")
    assert "(this TVM has no tvm.tirx.build to watch)" in section(audit("def test_it(): check(C)"))


def test_a_backend_that_fails_to_import_is_named(audit, monkeypatch):
    monkeypatch.delitem(REGISTRY.backends, "tvm")
    monkeypatch.setattr(REGISTRY, "broken", {"tvm": "it fails to import"})
    assert section(audit("def test_it(): check(C)")).endswith("it fails to import")


def test_collect_only(audit):
    result = audit("def test_it(): check(C)", "--collect-only")
    assert result.ret == 0
    assert "Nothing was compared: 0 tests ran, and no build was seen." in result.outlines


def test_beside_a_matrix(audit, workspace):
    workspace.matrix("good")
    workspace.kernels()
    result = audit("def test_it():\n  for target in SAME: check(target)", "--matrix=m", "test_it.py")
    result.assert_outcomes(passed=2)
    assert findings(result) == {"test_it.py:3: 1 duplicate build"}
    assert "'opmatrix audit --prove' compares them" in section(result)
