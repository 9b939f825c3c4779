"""The audit of tests that name no target, and so get TVM's default list."""

import os
import textwrap

import pytest

from opmatrix.commands.audit.suites.scan import scan
from opmatrix.machine.profiles import PROFILES

ARM = "llvm -device=arm_cpu"
AS_A_STRING = f'DEFAULT_TEST_TARGETS = (\n    "llvm;cuda;opencl;"\n    "{ARM};vulkan -from_device=0"\n)'
AS_A_LIST = 'DEFAULT_TEST_TARGETS = [\n    "llvm", "cuda",\n    {"kind": "llvm", "device": "arm_cpu"},\n]'
TESTS = """
    import pytest, tvm.testing
    from tvm.testing import enabled_targets
    from elsewhere import check

    def verify():
        for name, dev in tvm.testing.enabled_targets(): check(name, dev)
    def test_loop(): verify(); verify()
    @tvm.testing.parametrize_targets
    def test_bare(target, dev): check(target, dev)
    class TestFixture:
        def test_it(self, target): check(target)
    def test_device(dev): pass
    @pytest.mark.parametrize("target,dev", enabled_targets())
    def test_rows(target, dev): check(target)
    def test_numbered():
        for turn, (target, dev) in enumerate(enabled_targets()): check(target)

    def test_on_cuda(target):
        if target == "cuda": check("cuda"); check(target)
    def test_first_only():
        for target, _ in enabled_targets():
            if target != "llvm": continue
            check(target)
    @tvm.testing.exclude_targets("llvm")
    def test_excluded(target): check(target)

    @tvm.testing.parametrize_targets("llvm")
    def test_own(target, dev): check(target)
"""
DOUBLED = ["TestFixture::test_it", "test_bare", "test_device", "test_loop", "test_numbered", "test_rows"]
ON_DEFAULTS = [*DOUBLED, "test_excluded", "test_first_only", "test_on_cuda"]


def write(root, files):
    for name, text in {"pytest.ini": "", "tests/topi/test_it.py": TESTS, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))


def audit(root, files):
    write(root, files)
    return scan(
        [root / "tests/topi"], {"x86": PROFILES["x86-avx2"]}, lambda path: os.path.relpath(path, root)
    )


def names(ids):
    return sorted(each.partition("::")[2] for each in ids)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("python/tvm/testing.py", AS_A_STRING),
        ("python/tvm/testing/utils.py", AS_A_LIST),
        ("tvm/testing/__init__.py", AS_A_STRING),
        ("3rdparty/tvm/python/tvm/testing/utils.py", AS_A_STRING),
        ("tests/conftest.py", f"import os\n\nos.environ['TVM_TEST_TARGETS'] = 'llvm; cuda; {ARM}'"),
        (
            "conftest.py",
            f"import os\nA = '{ARM}'\nos.environ.setdefault('TVM_TEST_TARGETS', 'llvm;cuda;' + A)",
        ),
    ],
)
def test_the_default_is_reported_once_with_the_tests_that_it_doubles(tmp_path, file, text):
    result = audit(tmp_path, {file: text})
    [finding] = result.findings
    assert (str(finding.where), names(finding.ids), finding.cases) == (f"{file}:3", DOUBLED, 7)
    assert (result.unjudged, result.defaults, len(result.files)) == ([], [file], 1)


def test_the_default_is_reported_once_when_its_own_file_is_audited_too(tmp_path):
    write(tmp_path, {"python/tvm/testing/utils.py": AS_A_LIST})
    [finding] = scan([tmp_path], {"x86": PROFILES["x86-avx2"]}, str).findings
    assert names(finding.ids) == DOUBLED


@pytest.mark.parametrize(
    ("value", "places"),
    [
        ("llvm;cuda", []),
        ("llvm; llvm ;llvm -mcpu=skylake-avx512;", []),
        (f"cuda;llvm;{ARM}", ["TVM_TEST_TARGETS"]),
        (" ", ["python/tvm/testing.py:3"]),
    ],
)
def test_the_variable_comes_first(tmp_path, monkeypatch, value, places):
    monkeypatch.setenv("TVM_TEST_TARGETS", value)
    result = audit(tmp_path, {"python/tvm/testing.py": AS_A_STRING})
    assert ([str(each.where) for each in result.findings], result.unjudged) == (places, [])


@pytest.mark.parametrize(
    ("statement", "source"),
    [
        ("os.environ['TVM_TEST_TARGETS'] = 'llvm'", "conftest.py"),
        ("os.environ['TVM_TEST_TARGETS'] = os.getenv('TVM_TEST_TARGETS') or 'llvm'", "TVM_TEST_TARGETS"),
        ("os.environ.setdefault('TVM_TEST_TARGETS', 'llvm')", "TVM_TEST_TARGETS"),
        ("if unset: os.environ['TVM_TEST_TARGETS'] = 'llvm'", "TVM_TEST_TARGETS"),
    ],
)
def test_a_conftest_may_overwrite_the_variable(tmp_path, monkeypatch, statement, source):
    monkeypatch.setenv("TVM_TEST_TARGETS", f"llvm;{ARM}")
    assert audit(tmp_path, {"conftest.py": statement}).defaults == [source]


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"python/tvm/testing.py": "DEFAULT_TEST_TARGETS = detect()"},
        {"python/tvm/testing.py": "def ("},
        {"old/python/tvm/testing.py": AS_A_STRING, "new/python/tvm/testing.py": AS_A_STRING},
        {"python/tvm/testing.py": AS_A_STRING, "conftest.py": "os.environ['TVM_TEST_TARGETS'] = detect()"},
        {"python/tvm/testing.py": AS_A_LIST, "conftest.py": "utils.DEFAULT_TEST_TARGETS.append('metal')"},
        {"python/tvm/testing.py": AS_A_LIST, "conftest.py": "utils.DEFAULT_TEST_TARGETS += ['metal']"},
    ],
)
def test_a_list_that_cant_be_known_is_not_guessed(tmp_path, files):
    result = audit(tmp_path, files)
    assert (result.findings, names(result.unjudged)) == ([], sorted(ON_DEFAULTS))


def test_a_gpu_of_the_default_list_can_be_repeated_too(tmp_path):
    tests = """
        import tvm
        from tvm.testing import enabled_targets
        def test_adds():
            for target, _ in [*enabled_targets(), ("opencl", tvm.cl())]: pass
        def test_on_a_gpu(target):
            if target == "vulkan -from_device=0": check("vulkan")
    """
    default = 'DEFAULT_TEST_TARGETS = "llvm;metal;rocm;cuda;opencl;vulkan -from_device=0;cuda -model=a100"'
    found = audit(tmp_path, {"python/tvm/testing.py": default, "tests/topi/test_it.py": tests}).findings
    assert [(each.topic, each.cases) for each in found] == [
        ("cuda -model=a100", 2),
        ("opencl", 1),
        ("test_adds", 1),
    ]


def test_a_filtered_default_list_stays_known(tmp_path):
    tests = """
        import tvm.testing
        def test_it():
            kept = []
            for each, _ in tvm.testing.enabled_targets():
                if "opencl" not in each: kept.append(each)
            for target in kept: check(target)
    """
    result = audit(tmp_path, {"python/tvm/testing.py": AS_A_STRING, "tests/topi/test_it.py": tests})
    assert ([each.topic for each in result.findings], result.unjudged) == ([ARM], [])


def test_other_unknown_lists_are_counted_too(tmp_path):
    tests = """
        import os, pytest, tvm
        def pytest_generate_tests(metafunc): metafunc.parametrize("target", read_config())
        def test_hook(target): pass
        def test_loop():
            for target in os.environ["MINE"].split(): pass
        @pytest.mark.parametrize("target", ["llvm", *read_config()])
        def test_mark(target): pass
        def test_sizes():
            for size in read_config(): pass
    """
    result = audit(tmp_path, {"python/tvm/testing.py": AS_A_STRING, "tests/topi/test_it.py": tests})
    assert (result.findings, names(result.unjudged)) == ([], ["test_hook", "test_loop", "test_mark"])


def test_what_the_command_says(workspace, monkeypatch):
    write(workspace.path, {})
    options = ("--tests", "tests/topi", "--host=x86-avx2")
    assert "no findings, but the targets of 9 tests are unknown" in workspace.command("audit", *options)[1]
    monkeypatch.setenv("TVM_TEST_TARGETS", f"llvm;cuda;{ARM}")
    written = workspace.command("audit", *options, "--write-baseline=b.json", "-v")[1]
    assert "it doubles 6 tests in 1 file:" in written
    printed = workspace.audit(*options, "--baseline=b.json")
    assert (printed["findings"], printed["unjudged"]) == ([], [])
    assert [(each["file"], each["line"]) for each in printed["accepted"]] == [("TVM_TEST_TARGETS", None)]
