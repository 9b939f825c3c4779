"""`matrix_targets` and `matrix_requires`, on made-up hosts unless a test says otherwise."""

import json
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from opmatrix.backends.tvm.targets.devices import Devices
from opmatrix.machine.detect import hide
from opmatrix.planning.backends import Backends
from workspace import table

PREAMBLE = (
    "import json, pytest; targets, requires = pytest.mark.matrix_targets, pytest.mark.matrix_requires\n"
)
DOCS = Path(__file__).parents[2] / "docs" / "hand-written-tests.md"


@pytest.fixture
def write(workspace, monkeypatch):
    monkeypatch.delenv("TVM_TEST_TARGETS", raising=False)
    workspace.write("pytest.ini", "[pytest]\naddopts = -v --strict-markers -p no:hypothesispytest")
    return lambda source, name="test_it.py": workspace.write(
        name, PREAMBLE + textwrap.dedent(source).lstrip("\n")
    )


@pytest.fixture
def pretend(monkeypatch, backends):
    """Plays a profile, on which TVM finds these devices and libraries."""

    def play(profile, *found, hidden=(), **changes):
        host = replace(hide(backends.host(profile), frozenset(hidden)), **changes)
        monkeypatch.setattr(Backends, "_this_machine", host)
        monkeypatch.setattr(Devices, "ask", lambda _, question, name: name in found)

    play("x86-avx2")
    return play


def ran(result, outcome="PASSED"):
    return re.findall(rf"(?m)^\S+?\.py::(.+?) {outcome}", str(result.stdout))


def errors(result):
    return [line.removeprefix("ERROR: ") for line in result.outlines if line.startswith("ERROR: ")]


def test_the_documented_example_runs_on_the_real_tvm_and_host(workspace, write, host):
    example = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    write(
        example
        + textwrap.dedent(f"""
        @targets({{"kind": "llvm", "opt-level": 2, "fast-math": True}}, "hexagon", "llvm -libs=nothing")
        def test_options(target):
            attributes = tvm.target.Target(target).attrs
            assert (attributes["opt-level"], attributes["fast-math"]) == (2, True)
            assert attributes["mtriple"].startswith("{host.arch}")
        @targets(tvm.target.Target("llvm"), "llvm -libs=random", "c")
        def test_found(target, dev): assert dev == tvm.cpu()
        """)
    )
    result = workspace.pytester.runpytest_subprocess()
    assert result.ret == 0
    assert {"test_double[llvm]", "test_double[llvm-native]", "test_found[c]"} < {*ran(result)}
    assert table(result)["{kind: llvm, opt-level: 2, fast-math: true}"] == {"passed": 1}
    assert table(result)["llvm -libs=random"] == {"passed": 1}
    result.stdout.fnmatch_lines(
        [
            "hexagon: unavailable: TVM finds no hexagon device; *",
            "*nothing: unavailable: this TVM has no nothing *",
        ]
    )


def test_where_the_marker_applies(workspace, write, pretend, monkeypatch):
    monkeypatch.setenv("TVM_TEST_TARGETS", ' llvm -mcpu=core-avx2; {"kind": "llvm"};')
    write("""
        pytestmark = targets("llvm")
        @pytest.fixture(params=["theirs"])
        def target(request): return request.param
        @pytest.fixture(scope="module")
        def built(target): return target
        def test_module(target):
            assert json.loads(target) == {"kind": "llvm", "mtriple": "x86_64-linux-gnu"}
            assert target == "llvm" and target != "cuda" and target in {"llvm"} and "cuda" not in target
        def test_no_target(): pass
        @pytest.mark.parametrize("target", ["own"])
        def test_own(target): assert target == "own"
        @targets
        def test_variable(built, request):
            assert built.kind == built.split()[0] == "llvm" and built.startswith("llvm")
            assert json.loads(built).get("mcpu") == ("haswell" if "haswell" in request.node.name else None)
        @targets(["llvm -mcpu=nehalem"])
        @targets(pytest.param({"kind": "llvm", "mattr": ("+avx",)}, marks=pytest.mark.xfail))
        class TestClass:
            @pytest.mark.parametrize("n", [1, 2])
            def test_it(self, n, target): assert "nehalem" in target
        @targets(exclude="llvm -mcpu=haswell", xfail="llvm")
        def test_keywords(target): assert False
        """)
    write(
        "@pytest.fixture\ndef target(): return 7\ndef test_unmarked(target): assert target == 7", "test_z.py"
    )
    result = workspace.run()
    assert result.ret == 0
    assert sorted(ran(result)) == [
        "TestClass::test_it[1-llvm-nehalem]",
        "TestClass::test_it[2-llvm-nehalem]",
        "test_module[llvm]",
        "test_no_target",
        "test_own[own]",
        "test_unmarked",
        "test_variable[llvm-haswell]",
        "test_variable[llvm]",
    ]
    assert sorted(ran(result, "XFAIL")) == [
        "TestClass::test_it[1-llvm-avx]",
        "TestClass::test_it[2-llvm-avx]",
        "test_keywords[llvm]",
    ]
    assert table(result)["llvm -mcpu=core-avx2"] == {"passed": 1, "excluded": 1}


def test_what_is_available(workspace, write, pretend):
    write("""
        @targets
        def test_default(target): pass
        @targets("cuda -libs=cudnn", "cuda -libs=cublas", "cuda -arch=sm_90", "cuda", "cuda -arch=sm_80")
        def test_cuda(target): assert json.loads(target)["arch"] == "sm_80"
        """)
    pretend("cuda", "cuda", "vulkan", "cudnn")
    result = workspace.run()
    assert ran(result) == [
        *(f"test_default[{each}]" for each in ("llvm", "cuda", "vulkan-from_device_0")),
        *(f"test_cuda[{each}]" for each in ("cuda-libs_cudnn", "cuda")),
    ]
    assert (result.ret, result.parseoutcomes()["deselected"]) == (0, 8)
    result.stdout.fnmatch_lines(
        [
            "cuda -arch=sm_80: duplicate: the same code as cuda, *",
            "cuda -arch=sm_90: unavailable: code for sm_90 can't run on this NVIDIA A100 *",
            "opencl: unavailable: TVM finds no opencl device; *USE_OPENCL",
        ]
    )
    pretend("x86-avx2")
    nothing = workspace.run("-k", "test_cuda")
    assert (nothing.ret, errors(nothing)) == (1, ["no test was executed"])
    named = workspace.run("test_it.py::test_default[llvm]", "test_it.py::test_default[cuda]")
    assert (named.ret, errors(named)) == (1, ["cuda is required, but it is unavailable for 1 test"])


def test_duplicates_and_filters(workspace, write, pretend):
    pretend("aarch64")
    write("""
        @pytest.mark.parametrize("n", [[0], 1, 1])
        @targets("llvm", "llvm -device=arm_cpu")
        def test_it(n, target): assert n == 1
        @targets(pytest.param("llvm", marks=pytest.mark.skip), "llvm -device=arm_cpu")
        def test_skip(target): pass
        """)
    result = workspace.run()
    assert ran(result) == ["test_it[1_0-llvm]", "test_it[1_1-llvm]", "test_skip[llvm-arm_cpu]"]
    assert table(result) == {
        "llvm": {"passed": 2, "failed": 1, "duplicate": 1},
        "llvm -device=arm_cpu": {"passed": 1, "duplicate": 3},
    }
    again = workspace.run("--lf")
    assert (ran(again), ran(again, "FAILED")) == ([], ["test_it[n0-llvm]"])
    assert table(workspace.run("-k", "arm_cpu")) == {"llvm -device=arm_cpu": {"passed": 3, "failed": 1}}


def test_requires(workspace, write, pretend):
    pretend("x86-avx512", "vulkan", hidden=["avx512_vnni"])
    names = ["AVX512-BF16", "amd64", "gpu", "llvm", "sve|avx2", "avx512vnni", "arm64", "cuda", "sve|amx"]
    write(f"""
        @pytest.mark.parametrize("name", [pytest.param(it, marks=requires("sse2", it)) for it in {names}])
        def test_it(name): pass
        """)
    result = workspace.run()
    assert (result.ret, ran(result)) == (0, [f"test_it[{each}]" for each in names[:5]])
    result.stdout.fnmatch_lines(
        [
            "skipped 1 test: needs an aarch64 CPU and this one is x86_64; *",
            "skipped 1 test: needs avx512_vnni, which OPMATRIX_DISABLE_FEATURES hides; *",
            "skipped 1 test: needs cuda: TVM finds no cuda device; *",
            "skipped 1 test: needs one of sve|amx, *",
        ]
    )
    assert workspace.run("-k", "arm64").ret == 1


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("targets('llvm -mcpu=haswel')", "unknown CPU 'haswel'; did you mean 'haswell'?"),
        ("targets('llvm', exclude='cdua')", "unknown target 'cdua'; did you mean 'cuda'?"),
        (
            "targets('mkl')",
            "mkl is a backend for matrices, not a target for tests; a test can use llvm",
        ),
        ("targets('llvm -kernel=mine')", "-kernel chooses a matrix's schedule"),
        ("targets([])", "the list of targets is empty"),
        ("targets(3)", "a target is a string or a mapping"),
        ("targets(xfial='llvm')", "unknown argument 'xfial' for matrix_targets; did you mean 'xfail'?"),
        ("targets()", "TVM_TEST_TARGETS: it is empty"),
        ("requires('avx512_bf61')", "unknown CPU feature, architecture or target 'avx512_bf61'; did you"),
        ("requires('avx2|llvm -mcpu=no')", "unknown CPU 'no'"),
        ("requires()", "matrix_requires takes one or more names"),
    ],
)
def test_a_wrong_marker(workspace, write, pretend, monkeypatch, marker, message):
    monkeypatch.setenv("TVM_TEST_TARGETS", " ;")
    write(f"@pytest.mark.skip\n@pytest.mark.matrix_{marker}\ndef test_a(target): pass\ndef test_b(): pass")
    assert workspace.refusal("-k", "test_b").startswith(f"ERROR: test_it.py:3: {message}")


def test_a_marker_that_fills_nothing(workspace, write, pretend):
    write("@targets('llvm')\ndef test_it(): pass")
    assert "test_it.py:2: test_it lacks a 'target' argument" in workspace.refusal()
    write("def test_it(): pass\npytestmark = targets('llvm')", "test_module.py")
    assert "test_module.py:3: every test here lacks a 'target'" in workspace.refusal("test_module.py")


DEFAULT = "test_e has a default for 'target', so matrix_targets can't fill it; remove the default"
UNITTEST = (
    "Conv is a unittest.TestCase, whose methods pytest can't parametrize; for matrix_targets, make test_e"
)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@mark\ndef test_e(target='cuda'): pass", DEFAULT),
        ("pytestmark = mark\ndef test_e(*, target='cuda'): pass", DEFAULT),
        ("class Conv(TestCase):\n @mark\n def test_e(self, target): pass", UNITTEST),
        ("@mark\nclass Conv(TestCase):\n def test_e(self): pass", UNITTEST),
        ("pytestmark = mark\nclass Conv(TestCase):\n def test_e(self, target): pass", UNITTEST),
    ],
)
def test_a_target_that_pytest_cant_fill(workspace, write, pretend, source, message):
    write(f"from unittest import TestCase\nmark = targets('llvm')\n{source}")
    assert message in workspace.refusal()


def test_given_and_required_targets(workspace, write, pretend):
    write("""
        @targets("cuda", pytest.param("llvm -mcpu=core-avx2", marks=pytest.mark.xfail), "llvm")
        def test_both(target): assert "haswell" not in target
        @targets("cuda")
        def test_gpu(target): pass
        @targets("llvm -mcpu=nehalem")
        def test_gives_up(target): pytest.xfail()
        def test_plain(): pass
        """)
    given = workspace.run("--matrix-target=llvm -mcpu=haswell", "--matrix-require=llvm -mcpu=core-avx2")
    assert (given.ret, table(given)) == (
        0,
        {"llvm -mcpu=haswell": {"xfailed": 1, "excluded": 1, "skipped": 1}},
    )
    for arguments, problem in {
        ("--matrix-target=cuda",): "cuda is required, but it is unavailable for 2 tests",
        ("--matrix-target=metal",): "metal is required, but every test excludes it",
        (
            "--matrix-require=llvm -mcpu=nehalem",
        ): "llvm -mcpu=nehalem is required, but every test of it was skipped",
        ("--matrix-require=llvm", "-k", "plain"): "llvm is required, but no test of it is selected",
    }.items():
        result = workspace.run(*arguments)
        assert (result.ret, errors(result)) == (1, [problem])
    assert "no case or marked test on 'metal'" in workspace.refusal("--matrix-require=metal", "--lf")
    assert "--matrix-target: mkl is a backend" in workspace.refusal("--matrix-target=mkl")
    assert "add --matrix=NAME" in workspace.refusal("--matrix-target=llvm", write("def test(): pass", "a.py"))


def test_beside_a_matrix(workspace, write, pretend):
    workspace.matrix("good")
    workspace.kernels()
    write("@targets('llvm', 'cuda')\ndef test_it(target): pass")
    both = workspace.run("--matrix=m", ".", "--matrix-require=llvm", "--matrix-require=good")
    assert (both.ret, both.parseoutcomes()) == (0, {"passed": 2, "deselected": 1})
    own = workspace.run("--matrix=m", ".", "--matrix-target=good")
    assert (own.ret, own.parseoutcomes()) == (0, {"passed": 1, "deselected": 1})
    unmet = workspace.run("--matrix=m", ".", "--matrix-require=cuda", "--matrix-results=out", "-k", "test_it")
    assert (unmet.ret, errors(unmet)) == (1, ["cuda is required, but it is unavailable for 1 test"])
    assert json.loads((workspace.path / "out").read_text().splitlines()[-1])["exit_status"] == 1


def test_shards_partition_every_test(workspace, write, pretend):
    source = """
        @pytest.mark.parametrize("shape, where", [((n, object()), __file__) for n in range(6)][::{}],
                                 ids=lambda it: str(it[0]))
        @targets("llvm", "llvm -mcpu=x86-64", "llvm -mcpu=haswell")
        def test_marked(shape, where, target): pass
        class TestPlain:
            def test_a(self): pass
            def test_b(self): pass
        """
    write(source.format(1), "test_it.py")
    write(source.format(-1), "moved/test_it.py")
    shards = [ran(workspace.run("test_it.py", f"--matrix-shard={k}/3")) for k in (1, 2, 3)]
    assert sorted(each for shard in shards for each in shard) == [
        "TestPlain::test_a",
        "TestPlain::test_b",
        *(f"test_marked[{n}-/-{target}]" for n in range(6) for target in ("llvm-haswell", "llvm")),
    ]
    for shard in shards:
        assert set(map("".join(shard).count, "012345")) == {0, 2}
    pretend("aarch64")
    elsewhere = ran(workspace.run("moved", "--matrix-shard=2/3"))
    assert sorted(elsewhere) == sorted(each for each in shards[1] if "haswell" not in each)


def test_a_shard_with_nothing_to_run(workspace, write, pretend):
    write("@targets('llvm')\ndef test_cpu(target): pass\n@targets('cuda')\ndef test_gpu(target): pass")
    shards = [workspace.run(f"--matrix-shard={k}/3", "--matrix-require=llvm") for k in (1, 2, 3)]
    assert [each.ret for each in shards] == [0, 0, 0]
    assert {line for each in shards for line in each.outlines if line.startswith("this shard")} == {
        "this shard has nothing that can run here",
        "this shard is empty",
    }
    assert workspace.run("--matrix-shard=1/3", "-k", "gpu").ret == 1
    assert workspace.run("--matrix-shard=1/3", "-k", "nothing").ret == 5


def test_jobs(workspace, write, pretend, host):
    # The plan of a job's cases holds the real host to the promise, so the jobs that run promise little.
    plain = {"version": 1, "os": host.os, "arch": host.arch, "features": [], "cores": 1, "memory_bytes": 1}
    feature = host.features[0]
    workspace.write("plain.json", json.dumps(plain))
    workspace.write("better.json", json.dumps(plain | {"features": host.features}))
    workspace.write(
        "ci/jobs.yaml",
        """
        jobs:
          emulated: {host: better.json, tests: tests, emulate: true}
          unrelated: {host: better.json, tests: other}
          plain: {host: plain.json, tests: tests}
          better: {host: better.json, tests: tests, targets: [vulkan]}
          gpu: {host: cuda, tests: tests}
        """,
    )
    write("def test_other(): pass", "other/test_other.py")
    write(
        f"""
        @targets("c", "llvm", "cuda", "vulkan", "rocm")
        def test_it(target): pass
        @requires("{feature}")
        def test_feature(): pass
        def test_plain(): pass
        """,
        "tests/test_it.py",
    )
    pretend("cuda", "vulkan", os=host.os, arch=host.arch, features=host.features)
    first = workspace.run("--matrix-job=plain", "tests", "other")
    assert (first.ret, ran(first)) == (0, ["test_it[c]", "test_plain"])
    first.stdout.fnmatch_lines(
        ["deselected 1 test that no job can run", "deselected 5 tests that other jobs have"]
    )
    second = workspace.run("--matrix-job=better")
    assert (second.ret, ran(second)) == (
        0,
        ["test_it[llvm]", "test_it[vulkan]", "test_feature", "test_plain"],
    )
    pretend("cuda", os=host.os, arch=host.arch, features=host.features)
    unfit = workspace.run("--matrix-job=better")
    assert (unfit.ret, ran(unfit)) == (1, [])
    unfit.stdout.fnmatch_lines(
        ["*jobs.yaml:5: this runner lacks what the job 'better' *", "  vulkan: TVM finds no *"]
    )


def test_under_xdist_the_controller_judges(workspace, write, host):
    foreign = f"llvm -mtriple={'aarch64' if host.arch == 'x86_64' else 'x86_64'}-linux-gnu"
    write(f"""
        import sys
        @pytest.mark.parametrize("n", [1, 2])
        @targets("llvm", "llvm -mcpu=generic", "{foreign}")
        def test_it(n, target): assert not {{"tvm", "numpy"}} & sys.modules.keys()
        """)
    result = workspace.run("-n2", f"--matrix-require={foreign}")
    assert (result.ret, errors(result)) == (1, [f"{foreign} is required, but it is unavailable for 2 tests"])
    assert list(table(result).values()) == [{"passed": 2}, {"duplicate": 2}, {"unavailable": 2}]
    write("@requires('avx3')\ndef test_it(): pass")
    assert workspace.refusal("-n1").startswith("ERROR: test_it.py:2: unknown CPU feature")
