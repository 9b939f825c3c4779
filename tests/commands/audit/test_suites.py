"""In a sample, `# repeats` and `# unguarded` mark the lines that must be reported, and no others may be."""

import os
import re
import textwrap
from pathlib import Path

import pytest

from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError, Location
from opmatrix.commands.audit.suites.batches import BATCH, read_all
from opmatrix.commands.audit.suites.scan import scan
from opmatrix.machine.profiles import PROFILES
from opmatrix.results.findings.finding import Kind

IMPORTS = "import os, platform, sys, unittest, pytest, tvm, tvm.testing; from elsewhere import check\n"
ARM = "llvm -device=arm_cpu"
AARCH64 = "llvm -mtriple=aarch64-linux-gnu"
AVX512 = "llvm -mcpu=skylake-avx512"
KINDS = {"repeats": Kind.REPEATED_TARGET, "unguarded": Kind.UNGUARDED_TARGET}


@pytest.fixture
def audit(tmp_path):
    def run(source=None, hosts=("x86-avx2",), imports=IMPORTS, **others):
        (tmp_path / "pytest.ini").touch()
        if source is not None:
            (tmp_path / "test_it.py").write_text(imports + textwrap.dedent(source).lstrip("\n"))
        for name, text in others.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text).lstrip("\n"))
        profiles = {name: PROFILES[name] for name in hosts}
        return scan([tmp_path], profiles, lambda path: os.path.relpath(path, tmp_path))

    return run


@pytest.fixture
def as_marked(audit):
    def check(source, **options):
        lines = enumerate(textwrap.dedent(source).lstrip("\n").splitlines(), start=2)
        marked = [
            (n, KINDS[word]) for n, line in lines for word in re.findall(r"# (repeats|unguarded)", line)
        ]
        result = audit(source, **options)
        assert [(each.where.line, each.kind) for each in result.findings] == marked
        assert result.notes == []

    return check


def samples(text):
    named = re.findall(r"(?s)## ([^\n]*)\n(.*?)(?=\n *## |\Z)", text)
    return pytest.mark.parametrize("source", [each[1] for each in named], ids=[each[0] for each in named])


def test_an_old_topi_test(audit):
    result = audit(
        f"""
        _implement = {{"llvm": x86, "{ARM}": arm, "cuda": gpu}}

        def verify(size, use_cudnn=False):
            def check_device(device):
                ctx = tvm.context(device, 0)
                if not tvm.testing.device_enabled(device):
                    return
                schedule = tvm.topi.testing.dispatch(device, _implement)
                tvm.build(schedule, [], device)(tvm.nd.array(size, ctx))

            for device in [
                "llvm",
                # "llvm",
                "{ARM}",
                "cuda",
            ]:
                check_device(device)
            if use_cudnn:
                check_device("cuda -libs=cudnn")

        def test_conv():
            verify(1)
            verify(2, use_cudnn=True)
            for size in (3, 4, 5):
                verify(size)
        """,
        hosts=("x86-avx2", "x86-avx512", "aarch64"),
    )
    [finding] = result.findings
    assert (finding.kind, finding.where) == (Kind.REPEATED_TARGET, Location("test_it.py", 15))
    assert finding.related == (Location("test_it.py", 13),)
    assert finding.subject == f"verify: {ARM} repeats llvm"
    assert finding.message == (
        f"'{ARM}' is a duplicate of 'llvm' on x86-avx2, x86-avx512 and aarch64: without a triple,"
        " -device=arm_cpu built for the host's instruction set, though it could choose another schedule"
    )
    assert finding.remedy == f"move '{ARM}' to the Arm job, and run it there in place of 'llvm'"
    assert (finding.cases, result.lists, len(result.files)) == (5, 1, 1)


@samples("""
    ## a default argument
    def verify(n, devices=("llvm", "llvm")):  # repeats
        pass
    ## a constant is reported once, however often it is used
    TARGETS = ["llvm",
               "llvm"]  # repeats
    def test_a():
        for target in TARGETS: check(target)
    @pytest.mark.parametrize("target", TARGETS)
    def test_b(target): check(target)
    ## constants made of constants
    HOST = "llvm"
    CPUS = [HOST, f"{HOST} -mcpu=haswell"]
    ALL = CPUS + [
        "%s -mcpu=core-avx2" % HOST,  # repeats
        HOST,  # repeats
    ]
    ## grown in steps
    targets = ["llvm"]
    targets.append("llvm -device=arm_cpu")  # repeats
    targets.extend(["llvm -mcpu=x86-64"])  # repeats
    targets += ["llvm -keys=cpu"]  # repeats
    ## branches that exclude each other
    targets = []
    if os.getenv("A"):
        targets.append("llvm")
    else:
        targets.append("llvm -device=arm_cpu")
    ## aliases
    from tvm.testing import parametrize_targets as over
    from pytest import mark as m
    @over("llvm", "llvm")  # repeats
    def test_a(target): pass
    @m.parametrize(argnames=["target"], argvalues=[("llvm",), ("llvm",)])  # repeats
    def test_b(target): pass
    ## fixtures
    target = tvm.testing.parameter("llvm", "llvm")  # repeats
    @pytest.fixture(params=["llvm", pytest.param("llvm", id="b")])  # repeats
    def other(request): return request.param
    ## with devices
    @pytest.mark.parametrize("target,dev", [("llvm", tvm.cpu()), ("llvm", tvm.cpu(0))])  # repeats
    def test_it(target, dev): pass
    ## rows that differ elsewhere
    @pytest.mark.parametrize("n,target", [(1, "llvm"), (2, "llvm"), (f(), "llvm"), (f(), "llvm"),
                                          (1, "llvm")])  # repeats
    def test_it(n, target): pass
    ## objects and dicts
    TARGETS = [
        tvm.target.Target("llvm"),
        {"kind": "llvm"},  # repeats
        tvm.target.arm_cpu(),  # repeats
        tvm.target.arm_cpu("rasp3b"),
        tvm.target.cuda(),
        dict(kind="cuda"),  # repeats
    ]
    ## split and filtered
    A = "llvm;cuda;llvm".split(";")  # repeats
    B = [t for t in ["llvm", "llvm -device=arm_cpu"] if tvm.testing.device_enabled(t)]  # repeats
    ## given to someone else's helper
    def test_it(): check(3, targets=["llvm", "llvm"])  # repeats
    ## returned by a function that nothing calls
    def get_all_backend(): return ["llvm", "llvm -device=arm_cpu"]  # repeats
    def get_targets(): return "llvm", "llvm"  # repeats
    def target_and_host(): return "llvm", "llvm"
    ## a dict's values
    A = {"targets": ("llvm", "llvm"), "pair": ("llvm", "llvm")}  # repeats
    B = dict(nightly={"conv": ["llvm", "llvm"]})  # repeats
    C = dict(targets=["llvm", "llvm"])  # repeats
    ## a comprehension that passes over the repeat
    def test_it(): [check(t) for t in ["llvm", "llvm -device=arm_cpu"] if "arm" not in t]
    ## our marker drops repeats and guards
    TARGETS = ["llvm", "llvm -device=arm_cpu", "cuda"]
    @pytest.mark.matrix_targets(*TARGETS)
    def test_it(target): check(target)
    ## a loop that leaves the Arm entry to Arm
    def test_it():
        for target in ["llvm", "llvm -device=arm_cpu"]:
            if "arm_cpu" in target and platform.machine() != "aarch64":
                continue
            check(target)
    ## a mark that does
    on_arm = tvm.testing.requires_aarch64.marks()
    @pytest.mark.parametrize("target", ["llvm", pytest.param("llvm", marks=on_arm)])
    def test_it(target): check(target)
    ## not lists of targets
    AXES = ["c", "h", "c"]
    WORDS = ["gcc", "llvm", "llvm"]
    SLOW = ["llvm", "llvm -device=arm_cpu"]
    def test_it(name):
        target, host = "llvm", "llvm"
        assert name in SLOW or name in ["llvm", "llvm"]
        for device in ["cuda", "cpu", "cuda"]: check(device)
        "for target in ['llvm', 'llvm']"
""")
def test_where_lists_are_found(as_marked, source):
    as_marked(source)


@samples("""
    ## calls that differ only in their target
    def test_it():
        check(3, "llvm")
        check(4, "llvm")
        print("and now for Arm")
        check(3, "llvm -device=arm-cpu")  # repeats
        check(5, "llvm -device=arm_cpu")
    ## by a keyword, a constant or an object
    HOST, ARM = "llvm", "llvm -device=arm_cpu"
    def test_a():
        check(target=HOST)
        check(target=ARM)  # repeats
    def test_b():
        check(tvm.target.Target("llvm"))
        check(tvm.target.arm_cpu())  # repeats
    def test_c():
        check("llvm", tvm.device("llvm"))
        check("llvm -keys=cpu", tvm.device("llvm -keys=cpu"))  # repeats
    ## each under the same condition
    def test_a():
        if tvm.testing.device_enabled("llvm"): check("llvm")
        if tvm.testing.device_enabled("llvm -keys=cpu"): check("llvm -keys=cpu")  # repeats
    def test_b(flag):
        if flag: check("llvm")
        if not flag: check("llvm -keys=cpu")
    ## asserted, or the very same call
    def test_a():
        assert check("llvm")
        assert check("llvm -keys=cpu")  # repeats
    def test_b():
        check("llvm")
        check("llvm")
    ## something changes between the calls
    def test_a():
        check(x, "llvm")
        x = 2
        check(x, "llvm -keys=cpu")
    def test_b():
        check("llvm")
        clear_cache()
        check("llvm")
    ## other functions, or calls that build nothing
    def test_it():
        check("llvm")
        tvm.build("llvm")
        tvm.target.Target("llvm")
        tvm.target.Target("llvm")
    ## a helper that leaves the Arm target to Arm
    def verify(target):
        if "arm" in target and platform.machine() != "aarch64": return
        check(target)
    def test_a():
        verify("llvm")
        verify("llvm -device=arm_cpu")
    def test_b():
        for target in ["llvm", "llvm -device=arm_cpu"]: verify(target)
    @pytest.mark.parametrize("target", ["llvm", "llvm -device=arm_cpu"])
    def test_c(target): verify(target)
    def test_d(): [verify(each) for each in ["llvm", "llvm -device=arm_cpu"]]
    def test_e(): list(map(verify, ["llvm", "llvm -device=arm_cpu"]))
    ## a test that is always skipped
    @pytest.mark.skip()
    def test_it():
        for target in ["llvm", "llvm -device=arm_cpu"]: pass
    ## a module that is only for Arm
    if platform.machine() != "aarch64": pytest.skip(allow_module_level=True)
    def test_it():
        for target in ["llvm", "llvm -device=arm_cpu"]: check(target)
    ## a loop that passes over the repeat
    def test_a():
        for target in ["llvm", "llvm -device=arm_cpu"]:
            if "arm" in target: continue
            model.lower_for(target)
    def test_b():
        for target in ["llvm", "llvm -device=arm_cpu"]:
            if target == "llvm": check(target)
""")
def test_only_what_runs_twice_is_a_repeat(as_marked, source):
    as_marked(source)


def test_a_misspelled_device_is_named(audit):
    [finding] = audit("def test_it(): check('llvm'); check('llvm -device=arm-cpu')").findings
    assert "knows the device arm_cpu but not arm-cpu" in finding.message
    assert finding.remedy == f"move it, spelled '{ARM}', to the Arm job, and run it there in place of 'llvm'"
    assert (finding.cases, finding.ids) == (1, ("test_it.py::test_it",))


@pytest.mark.parametrize(
    ("condition", "on"),
    [
        ("'arm' in os.uname()[4]", "macos-arm64"),
        ("is_arm()", "macos-arm64"),
        ("platform.machine().lower().startswith('arm')", "macos-arm64"),
        ("platform.machine().startswith(('arm', 'aarch'))", "aarch64 and macos-arm64"),
        ("'arm' in platform.machine() or 'aarch64' in platform.machine()", "aarch64 and macos-arm64"),
        ("os.uname().machine == 'aarch64'", "aarch64"),
        ("'arm' not in os.uname()[4]", "x86-avx2 and aarch64"),
        ("platform.machine() in ('x86_64', 'AMD64')", "x86-avx2"),
        ("platform.machine() == 'armv7l'", None),
    ],
)
def test_a_look_at_the_machine_is_tried_on_its_real_name(audit, condition, on):
    source = f"""
        def is_arm(): return "arm" in platform.machine()
        def test_it():
            for target in ["llvm", "{ARM}"]:
                if "arm_cpu" in target and not ({condition}): continue
                check(target)
    """
    found = audit(source, hosts=("x86-avx2", "aarch64", "macos-arm64")).findings
    assert [re.search(r"' on ([^:]*)", each.message)[1] for each in found] == ([on] if on else [])


@pytest.mark.parametrize(
    ("first", "second", "on"),
    [
        ("llvm", "llvm -keys=arm_cpu,cpu", "x86-avx2, aarch64 and cuda"),
        ("llvm", "llvm -mcpu=native", "x86-avx2, aarch64 and cuda"),
        ("llvm", f"{ARM} -mattr=+neon", "x86-avx2, aarch64 and cuda"),
        ("llvm", f"{ARM} -mtriple=aarch64-linux-gnu", "aarch64"),
        ("llvm", "llvm -target=x86_64-pc-linux-gnu", "x86-avx2 and cuda"),
        ("llvm", AVX512, "aarch64"),
        ("llvm", "llvm -mcpu=cortex-a53", "x86-avx2 and cuda"),
        ("llvm -mcpu=haswell", "llvm -mcpu=haswell -mattr=+avx2", "x86-avx2, aarch64 and cuda"),
        ("cuda", "cuda -arch=sm_80", "cuda"),
        ("cuda -libs=cudnn,cublas", "cuda -model=unknown -libs=cublas,cudnn", "x86-avx2, aarch64 and cuda"),
        ("llvm", "llvm -libs=mkl", None),
        ("llvm", "llvm --system-lib", None),
        ("llvm", "llvm -device=tracing_cpu", None),
        ("opencl", "opencl -device=mali", None),
    ],
)
def test_what_the_strings_did(audit, first, second, on):
    result = audit(f"TARGETS = [{first!r}, {second!r}]", hosts=("x86-avx2", "aarch64", "cuda"))
    assert [re.search(r"' on ([^:]*)", each.message)[1] for each in result.findings] == ([on] if on else [])
    assert result.notes == []


@pytest.mark.parametrize(
    ("targets", "remedy"),
    [
        ([ARM, "llvm"], f"move '{ARM}' to the Arm job, and run it there in place of 'llvm'"),
        (
            ["llvm", "llvm -mcpu=cortex-a53"],
            "move 'llvm -mcpu=cortex-a53' to the Arm job, and give it a triple",
        ),
        (["llvm", "llvm -mcpu=native"], "replace -mcpu=native with LLVM's name for the CPU or feature"),
        (["llvm -mcpu=core-avx2", "llvm -mcpu=haswell"], "remove 'llvm -mcpu=haswell'"),
        (["llvm", "llvm -keys=cpu"], "remove 'llvm -keys=cpu'"),
        (["cuda", "cuda"], "remove the second 'cuda'"),
    ],
)
def test_remedies(audit, targets, remedy):
    assert [each.remedy for each in audit(f"TARGETS = {targets}").findings] == [remedy]


def test_without_tvm(audit, monkeypatch):
    monkeypatch.setattr(Toolchain, "installed", False)
    targets = ["llvm", ARM, AVX512, "llvm -mcpu=skx", "llvm -mcpu=cortex-a53"]
    result = audit(f"TARGETS = {targets}")
    assert [each.topic for each in result.findings] == [ARM, "llvm -mcpu=skx", "llvm -mcpu=cortex-a53"]
    assert result.notes == [
        "TVM isn't installed, so -mcpu and -mattr are compared by name, not by their features"
    ]


def test_a_target_that_cant_be_read_is_compared_by_spelling(audit):
    result = audit("""TARGETS = ["llvm", "llvm -mtriple=a-b-c", "llvm  -mtriple=a-b-c", 'llvm -x="']""")
    assert [each.topic for each in result.findings] == ["llvm  -mtriple=a-b-c"]
    assert len(result.notes) == 3


@pytest.mark.parametrize(
    ("mark", "guarded"),
    [
        ("tvm.testing.uses_gpu", {"cuda", "opencl"}),
        ("pytest.mark.gpu", {"cuda", "opencl"}),
        ("tvm.testing.requires_cuda_compute_version(8)", {"cuda"}),
        ("tvm.testing.requires_aarch64", {AARCH64}),
        ("tvm.testing.requires_x86_vnni", {AVX512}),
        ("tvm.testing.requires_llvm", set()),
        ("pytest.mark.slow", set()),
        ("pytest.mark.matrix_requires('avx512f')", {AVX512}),
        ("pytest.mark.skipif(sys.version_info < (3, 9), reason='old')", set()),
        ("pytest.mark.skipif(sys.platform == 'win32', reason='no cuda on windows')", set()),
        ("pytest.mark.skipif(not sys.platform.startswith('lin'), reason='no cuda')", set()),
        ("pytest.mark.skipif(sys.version_info[0] < 3 or os.name == 'nt', reason='no cuda')", set()),
        ("unittest.skipIf(tvm.__version__ < '0.8', 'a bug with cuda')", set()),
        ("pytest.mark.flaky(reason='cuda is slow')", set()),
        ("pytest.mark.skipif(not have_it(), reason='needs cuda')", {"cuda"}),
        ("pytest.mark.skipif(os.name == 'nt' or not have_it(), reason='needs cuda')", {"cuda"}),
        ("pytest.mark.skipif(tvm.testing.device_enabled('cuda'), reason='cuda')", set()),
        ("pytest.mark.skipif(not tvm.cuda().exist, reason='')", {"cuda"}),
        ("pytest.mark.skipif(not tvm.testing.env.has_gpu(), reason='')", {"cuda", "opencl"}),
        ("pytest.mark.skipif(tvm.testing.env.has_gpu(), reason='')", set()),
        *(
            (f"pytest.mark.skipif(not tvm.testing.env.{probe}, reason='for cuda')", guarded)
            for probe, guarded in {
                "has_cuda_compute(9)": {"cuda"},
                "has_cuda_arch('sm_90a')": {"cuda"},
                "has_cudagraph()": {"cuda"},
                "has_nvcc_version(12)": {"cuda"},
                "has_cublas()": {"cuda"},
                "has_multi_gpu()": {"cuda", "opencl"},
                "has_opencl()": {"opencl"},
                "has_matrixcore()": set(),
                "has_llvm()": set(),
                "has_llvm_min_version(15)": set(),
                "has_x86_avx512()": {AVX512},
                "has_x86_vnni()": {AVX512},
                "has_cpu_feature('avx512f')": {AVX512},
                "has_cpu_feature(['sve'])": {AARCH64},
            }.items()
        ),
        ("pytest.mark.skipif(not nvcc.have_int8(tvm.cuda().compute_version), reason='cuda')", set()),
        ("pytest.mark.skipif('arm' not in os.uname()[4], reason='needs arm')", set()),
        ("pytest.mark.skipif(platform.machine() != 'aarch64', reason='')", {AARCH64}),
        ("pytest.mark.skipif(platform.machine() in ('arm64', 'aarch64'), reason='')", {AVX512}),
        ("unittest.skipUnless(tvm.runtime.enabled('opencl'), '')", {"opencl"}),
        ("pytest.mark.skip", {"cuda", "opencl", AARCH64, AVX512}),
    ],
)
def test_a_mark_guards_only_what_it_is_about(audit, mark, guarded):
    targets = ["cuda", "opencl", AARCH64, AVX512]
    tests = (f"@{mark}\ndef test_{n}(): tvm.build(s, target={each!r})()\n" for n, each in enumerate(targets))
    reported = {each.subject.partition(": ")[2] for each in audit("".join(tests)).findings}
    assert reported == set(targets) - guarded


@samples("""
    ## a loop, a parameter and a bare string
    def test_a():
        for target in ["llvm", "cuda"]:  # unguarded
            check(target)
    @pytest.mark.parametrize("target", ["llvm", "metal"])  # unguarded
    def test_b(target): pass
    def test_c():
        check(target="nvidia/geforce-rtx-3070")  # unguarded
    def test_d():
        tvm.nd.array(x, tvm.cuda(0))  # unguarded
    ## listed and never used
    TARGETS = ["llvm", "cuda"]
    def verify(targets=["llvm", "cuda"]): pass
    def test_a(targets=["llvm", "cuda"]): pass  # unguarded
    def test_b(target="cuda"): pass  # unguarded
    def test_c(target="llvm -mcpu=skylake-avx512"): pass  # unguarded
    def test_d(): verify()  # unguarded
    def test_e(): verify(["llvm"])
    def test_f(): verify(["metal"])  # unguarded
    def test_g():  # unguarded
        for t in TARGETS: pass
    @pytest.mark.parametrize("t", ["llvm", "cuda"])  # unguarded
    def test_h(t): pass
    ## defaults that are guarded or passed over
    def test_a(target="cuda"):
        if not tvm.cuda().exist: return
    def test_b(targets=["llvm", "cuda"]):
        for each in targets:
            if each == "cuda": continue
    def test_c(target="cuda"): tvm.lower(s, target=target)
    ## map
    def guarded(target):
        if tvm.testing.device_enabled(target): check(target)
    def test_a(): list(map(check, ["llvm", "cuda"]))  # unguarded
    def test_b(): list(map(guarded, ["llvm", "cuda"]))
    def test_c(): list(map(tvm.target.Target, ["llvm", "cuda"]))
    ## code that runs at collection
    pytestmark = pytest.mark.gpu
    for target in ["llvm", "cuda"]: check(target)  # unguarded
    ## code that only declares, is guarded, or doesn't run then
    CASES = [Case("cuda"), tvm.target.Target("cuda")]
    @run_on("cuda")
    def test_it(): pass
    for target in ["llvm", "cuda"]: globals()[target] = 1
    if tvm.cuda().exist: check("cuda")
    if __name__ == "__main__": check("cuda")
    ## a TestCase of any name
    class Conv(unittest.TestCase):
        def test_it(self): check("cuda")  # unguarded
    class Dense(Conv):
        def test_it(self): check("metal")  # unguarded
    class Mixin:
        def test_it(self): check("cuda")
    ## guards in the body
    def test_a():
        for target in ["cuda", "rocm"]:
            dev = tvm.device(target)
            if dev.exist:
                check(target, dev)
    def test_b():
        if "avx512f" not in open("/proc/cpuinfo").read():
            pytest.skip("old CPU")
        check("llvm -mcpu=skylake-avx512")
    def test_c():
        try:
            check("cuda")
        except RuntimeError:
            pytest.skip()
    def test_d():
        for target, dev in tvm.testing.enabled_targets():
            if target == "cuda": check(target)
    ## guards that guard nothing
    def test_late():
        check("cuda")  # unguarded
        if not tvm.cuda().exist: return
    def test_prints():
        if not tvm.testing.device_enabled("cuda"): print("no GPU")
        check("cuda")  # unguarded
    def test_other_kind():
        if not tvm.testing.device_enabled("cuda"): return
        check("vulkan")  # unguarded
    def test_only_the_kind():
        target = "llvm -mtriple=aarch64-linux-gnu"  # unguarded
        if tvm.testing.device_enabled(target): check(target)
    def test_inverted():
        if tvm.testing.device_enabled("cuda"): return
        check("cuda")  # unguarded
    def test_only_the_reason():
        if sys.platform == "win32": pytest.skip("no cuda on windows")
        pytest.importorskip("scipy", reason="the cuda test needs it")
        check("cuda")  # unguarded
    def test_comment():
        # if not tvm.cuda().exist: return
        check("cuda")  # unguarded
    ## a question that only a GPU can answer
    from tvm.contrib import nvcc
    def has_tensor_cores(version): return version >= "7"
    def test_a():
        if not nvcc.have_int8(tvm.cuda(0).compute_version): return
        check("cuda")  # unguarded
    def test_b():
        dev = tvm.device("cuda")
        if int(dev.compute_version.split(".")[0]) < 7: pytest.skip("an old cuda GPU")
        check("cuda")  # unguarded
    def test_c():
        if not tvm.cuda().exist or not nvcc.have_int8(tvm.cuda().compute_version): return
        check("cuda")
    def test_d():
        if nvcc.have_tensorcore(): check("cuda")
    def test_e():
        if has_tensor_cores(tvm.cuda().compute_version): check("cuda")  # unguarded
    ## a toolchain is no device
    from tvm.testing import env
    def test_a():
        if env.has_hexagon_toolchain(): tvm.build(s, "hexagon")()  # unguarded
    def test_b():
        if env.has_hexagon(): tvm.build(s, "hexagon")()
    ## a mark on every value of another parameter
    gpu = tvm.testing.requires_cuda.marks()
    run = tvm.testing.parameter(pytest.param(True, marks=gpu), pytest.param(False, marks=gpu))
    size = tvm.testing.parameter(pytest.param(1, marks=gpu), 2)
    def test_a(run): check("cuda")
    def test_b(size): check("cuda")  # unguarded
    ## a helper is as guarded as the test that calls it
    def verify(gpu=True):
        check("llvm")
        if gpu: check("cuda")
    @tvm.testing.requires_cuda
    def test_marked(): verify()
    def test_on_cpu(): verify(gpu=False)
    def test_bare(): verify()  # unguarded
    ## a helper's skip lasts and its return doesn't
    def skipping():
        if not tvm.cuda().exist: pytest.skip()
    def returning():
        if not tvm.cuda().exist: return
    def usable():
        if not tvm.cuda().exist: return False
        return True
    def test_a(): skipping(); check("cuda")
    def test_b(): returning(); check("cuda")  # unguarded
    def test_c():
        if usable(): check("cuda")
    ## the module's marks
    pytestmark = [pytest.mark.slow] + tvm.testing.requires_cuda.marks()
    def test_it(): check("cuda")
    ## the module skips itself
    if not tvm.cuda().exist: pytest.skip(allow_module_level=True)
    def test_it(): check("cuda")
    ## a test that exists only with a GPU
    if tvm.cuda().exist:
        def test_it(): check("cuda")
    ## classes
    needs_it = pytest.mark.skipif(not tvm.cuda().exist, reason="")
    class Base:
        target = "cuda"
        def run(self): check(self.target)
    @needs_it
    class TestMarked(Base):
        def test_it(self): self.run()
    class TestSetUp(Base, unittest.TestCase):
        def setUp(self):
            if not tvm.cuda().exist: self.skipTest("")
        def test_it(self): self.run()
    class TestBare(Base):
        def test_it(self): self.run()  # unguarded
    ## entries with marks of their own
    @pytest.mark.parametrize("target", ["llvm", pytest.param("cuda", marks=pytest.mark.gpu)])
    def test_a(target): check(target)
    @tvm.testing.parametrize_targets("llvm", "cuda")
    def test_b(target, dev): check(target)
    @tvm.testing.parametrize_targets("llvm -mcpu=cascadelake")  # unguarded
    def test_c(target, dev): check(target)
    ## entries that are added only where they run
    TARGETS = ["llvm"]
    if tvm.cuda().exist: TARGETS.append("cuda")
    TARGETS += [each for each in ["metal", "vulkan"] if tvm.testing.device_enabled(each)]
    def test_a():
        for target in TARGETS: check(target)
    def test_b(): check("cuda" if tvm.cuda().exist else "llvm")
    ## fixtures
    @pytest.fixture(params=["llvm", "cuda"])
    def any_target(request): return request.param
    @pytest.fixture
    def usable(any_target):
        if not tvm.testing.device_enabled(any_target): pytest.skip()
        yield any_target
    size, where = tvm.testing.parameters((1, "llvm"), (2, "opencl"))
    def test_a(usable): check(usable)
    def test_b(any_target): check(any_target)  # unguarded
    def test_c(where): check(where)  # unguarded
    ## TVM's plugin marks an argument called target
    pytest_plugins = ["tvm.testing.plugin"]
    @pytest.mark.parametrize("target", ["cuda"])
    def test_it(target): check(target)
    ## no hardware is needed
    def test_constructs():
        for target in ["cuda", "llvm -mcpu=cascadelake"]:
            assert tvm.target.Target(target).keys
    def test_cross_compiles(): tvm.build(s, target="llvm -mtriple=aarch64-linux-gnu")
    def test_reads(): assert "x" in tvm.build(s, target="cuda").imported_modules[0].get_source()
    def test_builds_for_the_host(): check("llvm -device=arm_cpu")
    def test_refused():
        with pytest.raises(ValueError): check("cuda")
    def test_remote():
        remote = tvm.rpc.connect(*board)
        check("llvm -mtriple=aarch64-linux-gnu", remote)
    def test_not_tvm(): x.to("cuda"); print("cuda"); os.path.join("a", "cuda")
    ## nor with a project's own copy of TVM
    from project import tvm
    def test_it(): tvm.target.Target("cuda")
    ## built code that runs
    def test_a():
        with tvm.target.Target("llvm -mattr=+sve"):  # unguarded
            lib = tvm.relay.build(mod)
        tvm.contrib.graph_executor.GraphModule(lib["default"](tvm.cpu()))
    def test_b():
        f = tvm.build(s, target="llvm -mtriple=aarch64-linux-gnu")
        a = tvm.nd.array(x, tvm.device("llvm -mtriple=aarch64-linux-gnu"))
        if platform.machine() == "aarch64": f(a)
    def test_c(): tvm.build(s, target="cuda")  # unguarded
""")
def test_guards(as_marked, source):
    as_marked(source)


def test_an_unguarded_finding(audit):
    source = """
        TARGETS = ["llvm", "cuda", "rocm"]

        class TestAdd:
            @pytest.mark.parametrize("size", [1, 2, 3])
            @pytest.mark.parametrize("target", TARGETS)
            def test_it(self, target, size):
                tvm.build(size, target=target)()
    """
    [finding] = audit(source).findings
    assert (finding.where.line, finding.related, finding.cases) == (7, (Location("test_it.py", 2),), 6)
    assert finding.subject == "TestAdd.test_it: cuda, rocm"
    assert finding.message == "TestAdd.test_it runs code on 'cuda', 'rocm' with no mark or guard for a GPU"
    assert finding.remedy == "skip each target unless tvm.testing.device_enabled(target)"
    assert audit(source, imports=IMPORTS + "\n\n").findings[0].subject == finding.subject


@pytest.mark.parametrize(
    ("target", "word"),
    [("cuda", "device_enabled"), (AARCH64, "platform.machine"), ("llvm -mcpu=cascadelake", "avx512_vnni")],
)
def test_the_remedy_ends_the_finding(audit, target, word):
    test = f"def test_it(): check({target!r})"
    [finding] = audit(test).findings
    assert word in finding.remedy
    assert audit(f"{finding.remedy.removeprefix('add ')}\n{test}").findings == []


@pytest.mark.parametrize(
    ("body", "start"),
    [
        (
            "check('llvm'); check('cuda')",
            "move the use of 'cuda' to a test of its own with @pytest.mark.skipif(",
        ),
        (
            f"check('llvm'); check('{AVX512}')",
            f"move the use of '{AVX512}' to a test of its own with @pytest",
        ),
        ("for t in ['llvm', 'cuda']: check(t)", "skip each target unless"),
        (f"for t in ['llvm', '{AVX512}']: check(t)", "parametrize the test over its targets, with"),
        ("check(t)", f"parametrize the test over its targets, with pytest.param('{AVX512}', marks="),
        ("pass\ncheck('cuda')", "move this code into a test"),
    ],
)
def test_the_remedy_fits_how_the_target_comes(audit, body, start):
    mark = f"@pytest.mark.parametrize('t', ['llvm', '{AVX512}'])\n" * (body == "check(t)")
    [finding] = audit(f"{mark}def test_it(t):\n    {body}").findings
    assert finding.remedy.startswith(start)


@pytest.mark.parametrize(
    ("body", "cases"),
    [("[check(t) for t in L]", 1), ("[check(t) for n in (1, 2) for t in L]", 2), ("list(map(check, L))", 1)],
)
def test_other_loops_have_cases_too(audit, body, cases):
    assert [each.cases for each in audit(f"L = ['llvm', '{ARM}']\ndef test_it(): {body}").findings] == [cases]


@pytest.mark.parametrize("arguments", ["'llvm', 'llvm'", "['llvm', 'llvm']", "'cuda'", "'llvm', 'torch'"])
def test_our_marker_is_a_list(audit, arguments):
    result = audit(f"@pytest.mark.matrix_targets({arguments})\ndef test_it(target): check(target)")
    assert (result.findings, result.lists, result.unjudged) == ([], 1, [])


@samples("""
    ## cuda counts
    def test_a():
        for device in ["cuda"]: check_device(device)  # unguarded
    def test_b():
        for t in ("cuda", "cuda"): run(t)  # repeats # unguarded
    @pytest.mark.parametrize("device", ["cuda"])  # unguarded
    def test_c(device): pass
    def test_d(): run("cuda")  # unguarded, though this says import torch
    def test_e(): draw("hexagon")
    ## another library is imported
    def test_a(): run("cuda")
    def test_b(): run("opencl")  # unguarded
    def helper(): import jax
    ## or called
    def test_it(): run(cupy.ones(1), "cuda")
    ## or has a device called cpu
    def test_it(): run("cpu"); run("cuda")
    ## but the file has TVM's targets
    import torch
    TARGETS = ["llvm"]
    def test_it(): run("cuda")  # unguarded
""")
def test_bare_words_without_an_import_of_tvm(as_marked, source):
    as_marked(source, imports="import pytest\n")


def test_pytorch_devices_are_no_targets(audit):
    source = """
        @pytest.mark.parametrize("device", ["cuda", "cpu", "cuda"])
        def test_a(device): check(device)
        def test_b(): check("cuda"); torch.ones(1, device="cuda")
    """
    result = audit(source, imports="import pytest, torch\n")
    assert (result.findings, result.lists) == ([], 0)


def test_other_files_of_the_suite(audit):
    result = audit(
        """
        from common import TARGETS, verify
        def test_a(target): verify(target)
        def test_b():
            for each in TARGETS: verify(each)
        """,
        common=f"import tvm, test_it\nTARGETS = ['llvm', '{ARM}']\ndef verify(t): tvm.build(s, t)()",
        conftest="""
        import pytest
        @pytest.fixture(params=["llvm", "cuda"])
        def target(request): return request.param
        """,
    )
    assert [(str(each.where), each.kind, each.cases) for each in result.findings] == [
        ("common.py:2", Kind.REPEATED_TARGET, 1),
        ("test_it.py:3", Kind.UNGUARDED_TARGET, 1),
    ]
    assert result.findings[1].related == (Location("conftest.py", 2),)


@pytest.mark.parametrize(("chosen", "findings"), [("in_this_folder(item)", 0), ("'gpu' in item.keywords", 1)])
def test_a_hook_guards_the_tests_if_it_skips_them_all(audit, chosen, findings):
    conftest = f"""
        def pytest_collection_modifyitems(items):
            if env.has_cuda(): return
            for item in items:
                if {chosen}: item.add_marker(pytest.mark.skip())
    """
    assert len(audit("def test_it(): check('cuda')", conftest=conftest).findings) == findings


def test_odd_files(audit, tmp_path, recwarn):
    repeat = b'TARGETS = ["llvm", "llvm"]'
    for name, data in {
        "bom": b"\xef\xbb\xbf\r\n" + repeat + b"\r\n",
        "coding": b"# coding: latin-1\nx = '\xe9'\n" + repeat,
        "deep": b"x = " + b"-" * 100_000 + b"1",
        "mojibake": b"x = '\xe9'",
        "nul": b"\0",
        "python2": b"\nprint 'a'\n",
        "warns": b"x = '\\d'; y = 1if x else 2; raise SystemExit\n" + repeat,
    }.items():
        (tmp_path / f"{name}.py").write_bytes(data)
    (tmp_path / "dangling.py").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.py")
    found = {each.where.source: (each.kind, each.where.line) for each in audit().findings}
    read = {name: line for name, (kind, line) in found.items() if kind is Kind.REPEATED_TARGET}
    assert read == {"bom.py": 2, "coding.py": 3, "warns.py": 2}
    assert found["python2.py"] == (Kind.UNREADABLE, 2)
    assert len(found) == 9
    assert not recwarn.list


@pytest.mark.parametrize(
    "growth",
    ["A = A + A", "A += A", "A = [A, A]", "S = S + S", "S = f'{S}{S}'", "A = A + A if x else [*A, S]"],
)
def test_values_that_keep_doubling(audit, growth):
    result = audit("A, S = ['llvm'], 'llvm '\n" + f"{growth}\n" * 60 + "def test_it(): check('cuda')")
    assert result.findings[-1].subject == "test_it: cuda"


def test_code_that_cant_be_followed_is_noted(audit):
    result = audit(
        "def test_a(): x = 'cuda' + " + "+".join("a" * 2000) + "\ndef test_b(): test_b(); check('cuda')"
    )
    assert result.notes == ["test_it.py:2: test_a is too involved to follow to its end"]
    assert [each.subject for each in result.findings] == ["test_b: cuda"]


def test_which_files_are_read(tmp_path):
    for name in ("a.py", "b/c.py", "b/d.txt", ".hidden/e.py", "env/f.py", "env/pyvenv.cfg", "empty/g.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name, to in {"b/up": tmp_path, "b/again": tmp_path, "0.py": "a.py", "self": "self"}.items():
        (tmp_path / name).symlink_to(to)
    found = scan([tmp_path, tmp_path / "b" / "c.py"], {}, str).files
    assert [each.relative_to(tmp_path) for each in found] == [Path("a.py"), Path("b/c.py")]
    for name, message in {"empty": "this folder has no Python file", "gone": "there is no such file"}.items():
        with pytest.raises(InputError, match=f"^{name}: {message}"):
            scan([tmp_path / name], {}, lambda path: path.name)


def test_copies_of_a_file_dont_collide_in_a_table(tmp_path):
    paths = [tmp_path / f"test_{number}.py" for number in range(20)]
    for path in paths:
        path.write_text("TARGETS = ['llvm', 'cuda']")
    assert len({hash(listing) for [trace], _ in read_all(paths) for listing, _ in trace.events}) == 20


def test_a_suite_of_several_batches_is_judged_as_one(audit):
    uses = "import gone, lists\ndef test_it():\n    for target in lists.BOTH: gone.check(target)\n"
    tests = {f"test_{number:03}": uses for number in range(BATCH + 5)}
    result = audit(lists=f"BOTH = ['llvm', '{ARM}']", test_zz="def (", **tests)
    assert [(each.where.source, each.kind, each.cases) for each in result.findings] == [
        ("lists.py", Kind.REPEATED_TARGET, BATCH + 5),
        ("test_zz.py", Kind.UNREADABLE, None),
    ]
