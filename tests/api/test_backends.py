"""Backends that opmatrix doesn't ship: the guide's example as an installed package, and a project's own."""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import opmatrix
from equipment import need
from opmatrix import toolkit
from opmatrix.base.project import HARNESS
from workspace import repeat_arguments, results, table

DOCS = Path(__file__).parents[2] / "docs"
RELUS = "suites: {op: relu, axes: {shape: [5, 6, 7, 8]}}"
BOARD = """
from pathlib import Path
from typing import Literal
from opmatrix.toolkit import Diagnoses

class BoardOptions(opmatrix.Options):
    lanes: int | None = None
    fault: Literal["none", "crash", "Sign"] = "none"
    passes: tuple[str, ...] = ()
    boot_image: Path | None = None

@opmatrix.backend("board")
class Board(opmatrix.Backend, Diagnoses):
    options = BoardOptions
    follows_host = ("lanes",)
    has_own_kernels = True

    def complete(self, options, host):
        return options.model_copy(update={"lanes": options.lanes or int(os.getenv("LANES", "4"))})

    def explain(self, loaded):
        return [f"a loose cable, with {bool(loaded)} libraries"]

    def open(self, resolved, threads):
        return BoardSession(BoardOptions.of(resolved.target))

class BoardSession(opmatrix.Session):
    def __init__(self, options):
        self.options = options

    def libraries(self):
        return {"firmware": "7"}

    def build(self, source):
        def launch(inputs, outputs):
            if self.options.fault == "crash":
                os.abort()
            there = np.array(inputs[0])
            outputs[0][...] = np.maximum(-there if self.options.fault == "Sign" else there, 0)

        return opmatrix.Built(launch, f"{self.options.lanes} lanes")
"""


@pytest.fixture
def install(workspace, monkeypatch, tmp_path):
    """Lays out a distribution as pip does, in a folder that the workers search."""

    def install(name, module, source):
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[opmatrix.backends]\n{name} = {module}\n")

    monkeypatch.syspath_prepend(tmp_path)
    return install


@pytest.fixture
def gcc(install, host):
    need(host, "gcc")
    project = tomllib.loads((DOCS / "backend/pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["opmatrix.backends"].items()
    install(name, module, (DOCS / "backend" / f"{module}.py").read_text())


@pytest.fixture
def without_gcc(monkeypatch, tmp_path):
    def hide():
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    return hide


def test_an_installed_backend_is_planned_deduplicated_and_run(workspace, gcc):
    targets = "[gcc, GCC -opt 2 -warnings, {kind: gcc, opt: 0}]"
    workspace.write(
        "matrices/m.yaml",
        f"targets: {targets}\nsuites: {{op: relu, axes: {{shape: 9, dtype: [fp32, bf16]}}}}",
    )
    result = workspace.run("--matrix=m", "--matrix-results=r.jsonl", "--matrix-keep=kept")
    assert table(result) == {
        "gcc": {"passed": 1, "unsupported": 1},
        "GCC -opt 2 -warnings": {"duplicate": 1, "unsupported": 1},
        "{kind: gcc, opt: 0}": {"passed": 1, "unsupported": 1},
    }
    record = results(workspace.path / "r.jsonl")["relu-9-fp32-gcc-opt_0"]
    assert (record["implementation"], list(record["libraries"]), record["executed"]) == ("-O0", ["gcc"], True)
    assert "i < 9;" in (workspace.path / "kept/relu-9-fp32-gcc/kernel.c").read_text()


def test_shards_are_cut_by_its_cost(workspace, gcc):
    """One case on gcc is estimated at 60 ms, which is as long as five on a Python kernel."""
    workspace.kernels("opmatrix.kernel('relu', 'quick')(print)")
    quick = "{op: relu, targets: [quick], axes: {shape: [1, 2, 3, 4, 5]}}"
    workspace.write("matrices/m.yaml", f"targets: [gcc]\nsuites: [{{op: relu, axes: {{shape: 9}}}}, {quick}]")
    shards = [[it["target"] for it in workspace.plan("--matrix=m", f"--shard={k}/2")] for k in (1, 2)]
    assert shards == [["gcc"], ["quick"] * 5]


def test_the_job_that_promises_it_gets_it_and_is_held_to_that(workspace, gcc, without_gcc):
    workspace.write("matrices/m.yaml", f"targets: [gcc, mine]\n{RELUS}")
    workspace.kernels("opmatrix.kernel('relu', 'mine')(lambda params, x: np.maximum(x, 0))")
    workspace.write("here.json", workspace.command("host", "--json")[1])
    job = "host: here.json, matrices: m, libraries:"
    jobs = f"plain: {{{job} []}}, c: {{{job} [%s]}}"
    workspace.write("ci/jobs.yaml", f"jobs: {{{jobs % 'gcc'}}}")
    assert {it["target"] for it in workspace.plan("--job=plain")} == {"mine"}
    assert table(workspace.run("--matrix-job=c")) == {"gcc": {"passed": 4}}
    without_gcc()
    unfit = workspace.run("--matrix-job=c")
    assert unfit.ret == 1
    assert "gcc: gcc isn't installed; install Debian's gcc" in str(unfit.stdout) + str(unfit.stderr)
    workspace.write("ci/jobs.yaml", f"jobs: {{{jobs % 'gc'}}}")
    for command in (["plan", "--job=c"], ["ci", "json"]):
        status, _, err = workspace.command(*command)
        assert (status, "ci/jobs.yaml:1: unknown library 'gc'; did you mean 'gcc'?" in err) == (4, True)


def test_the_doctor_tries_it_and_gives_its_remedy(workspace, gcc, without_gcc):
    workspace.write("matrices/m.yaml", f"targets: [gcc]\n{RELUS}")
    status, targets, _ = workspace.doctor("--matrix=m")
    assert (status, targets["gcc"]["health"]) == (0, "ok")
    without_gcc()
    status, targets, _ = workspace.doctor("--matrix=m", "--target=gcc")
    remedy = "gcc isn't installed; install Debian's gcc, or the like"
    assert (status, targets["gcc"]["health"], targets["gcc"]["remarks"]) == (1, "unavailable", [remedy])
    assert f"gcc: unavailable: {remedy}" in workspace.run("--matrix=m").outlines


def test_its_needs_decide_which_hosts_have_it(workspace, gcc):
    workspace.write("matrices/m.yaml", "targets: [gcc, gcc -avx2]\nsuites: {op: relu, axes: {shape: 3}}")
    arm = json.loads(workspace.command("host", "--json", "--host=aarch64")[1]) | {"libraries": {"gcc": "12"}}
    workspace.write("arm.json", json.dumps(arm))
    plain, wide = workspace.plan("--matrix=m", "--host=arm.json")
    assert (plain["status"], plain["resolved"]) == ("run", "gcc -mtriple=aarch64-linux-gnu -opt=2")
    assert (wide["status"], wide["reason"].partition(",")[0]) == ("unavailable", "needs avx2")


def test_a_projects_kernel_replaces_the_packages_own(workspace, gcc):
    workspace.write("matrices/m.yaml", "targets: [gcc]\nsuites: {op: relu, axes: {shape: 3}}")
    workspace.kernels(
        "import opmatrix_gcc\nopmatrix.library_kernel('relu', 'gcc')(lambda _: 'void kernel(void) {}')"
    )
    workspace.run("--matrix=m").stdout.fnmatch_lines(["exact *never written"])


def test_a_broken_package_stops_only_its_own_targets(workspace, install):
    install("npu", "npu_backend", "import npu_sdk")
    workspace.kernels()
    workspace.matrix("good")
    assert [each["status"] for each in workspace.plan("--matrix=m")] == ["run"]
    refusal = workspace.refusal("--matrix=m", "--matrix-target=npu")
    assert "npu_backend fails to import: ModuleNotFoundError: No module named 'npu_sdk'" in refusal


def test_a_projects_backend_fails_repeats_and_is_diagnosed(workspace, monkeypatch):
    workspace.kernels(BOARD)
    targets = "[board, board -fault=SIGN, board -fault=crash]"
    workspace.write("matrices/m.yaml", f"targets: {targets}\nsuites: {{op: relu, axes: {{shape: 9}}}}")
    result = workspace.run("--matrix=m")
    assert [list(each) for each in table(result).values()] == [["passed"], ["failed"], ["failed"]]
    result.stdout.fnmatch_lines(["cause      a loose cable, with True libraries"])
    monkeypatch.setenv("LANES", "8")
    again = workspace.run(*repeat_arguments(result), "--matrix-results=r.jsonl")
    (record,) = results(workspace.path / "r.jsonl").values()
    assert (again.ret, record["implementation"], record["libraries"]) == (1, "4 lanes", {"firmware": "7"})


def test_options_are_read_by_their_types(workspace, host):
    workspace.kernels(BOARD)
    targets = "['board -passes=a, b -boot_image fw.bin', {kind: board, passes: [a, b], boot-image: ./fw.bin}]"
    workspace.write("matrices/m.yaml", f"targets: {targets}\nsuites: {{op: relu, axes: {{shape: 9}}}}")
    first, second = workspace.plan("--matrix=m")
    image = os.path.realpath(workspace.path / "fw.bin")
    assert (
        re.sub(r" -mtriple=\S+", "", first["resolved"])
        == f"board -boot-image={image} -fault=none -lanes=4 -passes=a,b"
    )
    assert second["duplicate_of"] == first["id"]


@pytest.mark.parametrize(
    ("target", "more", "complaint"),
    [
        ("board -lane=2", "", "unknown option 'lane' for board; did you mean 'lanes'?"),
        ("board -lanes=two", "", "bad -lanes 'two' for board: Input should be a valid integer"),
        ("board -fault=crsh", "", "unknown fault 'crsh' for board; did you mean 'crash'?"),
        ("board", "Board.needs = lambda *_: 1 / 0", "mine.py:48: the backend board fails: ZeroDivisionError"),
        (
            "board",
            "Board.needs = lambda *_: 'avx2'",
            "board's needs() must return a list of names, not 'avx2'",
        ),
        ("board", "Board.missing = lambda *_: True", "missing() must return an instance of str, not True"),
        (
            "board",
            "Board.cost = lambda *_: opmatrix.Cost(5, 0)",
            "cost() must return a Cost of positive numbers",
        ),
        ("board", "Board.inspect = lambda *_: None", "inspect() must return an instance of Host, not None"),
        ("board", "@opmatrix.backend('b')\nclass B(opmatrix.Backend): ...", "backend b must define open"),
        ("board", "@opmatrix.backend('b')\nclass B(Board): kinds = ('mkl',)", "has the kind 'mkl' already"),
        ("board", "@opmatrix.backend('b')\nclass B(Board): libraries = 'sdk'", "libraries takes a tuple"),
    ],
)
def test_mistakes_are_named(workspace, target, more, complaint):
    workspace.kernels(f"{BOARD}\n{more}")
    workspace.write("matrices/m.yaml", f"targets: [{target}]\n{RELUS}")
    assert complaint in workspace.refusal("--matrix=m", "--collect-only")


def test_the_guides_quote_the_example_and_list_the_toolkit():
    example = (DOCS / "backend/opmatrix_gcc.py").read_text()
    assert example in (DOCS / "backends.md").read_text()
    assert len(example.splitlines()) < 150
    documented = set(re.findall(r"`(\w+)`", (DOCS / "backend-toolkit.md").read_text()))
    assert set(toolkit.__all__) - documented == set()
    assert all(hasattr(module, name) for module in (opmatrix, toolkit) for name in module.__all__)


def test_the_planner_names_no_library():
    """Import-linter keeps the core from importing a backend. This keeps it from naming one instead."""
    rooms = ("planning", "matrix", "running", "commands/doctor", "commands/audit/prove")
    named = re.compile(r"""["'](llvm|opencl|mkl|onednn|torch|onnxruntime|library|nvcc)["']""")
    lines = (
        f"{file.name}: {line.strip()}"
        for room in rooms
        for file in Path(HARNESS, room).rglob("*.py")
        for line in file.read_text().splitlines()
        if named.search(line) and "unknown(" not in line and "such as" not in line
    )
    assert list(lines) == []


def test_its_environment_is_set_before_the_projects_files_are_imported(workspace, install):
    source = (DOCS / "backend/opmatrix_gcc.py").read_text()
    install("gcc", "opmatrix_gcc", f"{source}\nGcc.environment = {{'GCC_QUIET': '1'}}")
    workspace.kernels("""
        assert os.environ["GCC_QUIET"] == "1"
        import opmatrix_gcc
        opmatrix.library_kernel("relu", "gcc", name="mine")(opmatrix_gcc.relu)
        """)
    workspace.write("matrices/m.yaml", "targets: [gcc -kernel=mine]\nsuites: {op: relu, axes: {shape: 3}}")
    assert table(workspace.run("--matrix=m")) == {"gcc -kernel=mine": {"passed": 1}}


def test_a_file_under_ops_is_not_taken_for_the_library_of_its_name(workspace):
    workspace.write("ops/npu_sdk.py", "")
    workspace.kernels(f"{BOARD}\nBoard.libraries = ('npu_sdk',)")
    workspace.write("matrices/m.yaml", f"targets: [board]\n{RELUS}")
    reasons = {each["reason"] for each in workspace.plan("--matrix=m")}
    assert reasons == {"board isn't installed; run 'pip install npu_sdk'"}


def test_targets_that_differ_are_never_duplicates_by_accident(workspace):
    workspace.kernels(f"""{BOARD}
class Fusing(opmatrix.Options):
    passes: tuple[Literal[4, 8], ...] = (4,)
    image: Path = Path("fw.bin")

@opmatrix.backend("fusing")
class Fuser(Board):
    options, complete = Fusing, opmatrix.Backend.complete

Board.resolve = lambda self, target, site: opmatrix.Resolved(target, site.host.arch)
Fuser.resolve = opmatrix.Backend.resolve
opmatrix.library_kernel("relu", "board", name="other")(print)
""")
    targets = "[board, board -kernel=other, board -lanes=2, "
    targets += "fusing, {kind: fusing, passes: []}, 'fusing -passes=4,8']"
    workspace.write("matrices/m.yaml", f"targets: {targets}\nsuites: {{op: relu, axes: {{shape: 9}}}}")
    cases = workspace.plan("--matrix=m")
    assert [each["status"] for each in cases] == ["run"] * 6
    assert [each["resolved"].rpartition(" ")[2] for each in cases[3:]] == [
        "-passes=4",
        "-passes=,",
        "-passes=4,8",
    ]
    assert f"-image={os.path.realpath(workspace.path / 'fw.bin')} " in cases[3]["resolved"]


def test_an_error_with_no_message_still_fails_its_case(workspace):
    workspace.kernels(f"""{BOARD}
from opmatrix.toolkit import Died

def build(self, source):
    def launch(inputs, outputs):
        outputs[0][...] = np.maximum(inputs[0], 0)
        raise Died if self.options.lanes == 1 else opmatrix.Poisoned
    return opmatrix.Built(launch)

BoardSession.build = build
""")
    workspace.write(
        "matrices/m.yaml", "targets: [board -lanes=1, board]\nsuites: {op: relu, axes: {shape: 9}}"
    )
    workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    assert [each["reason"].partition(":")[0] for each in results(workspace.path / "r.jsonl").values()] == [
        "crash",
        "error",
    ]


def test_a_broken_package_that_imports_a_sound_one_leaves_it_alone(workspace, install, tmp_path, monkeypatch):
    install("gcc", "opmatrix_gcc", (DOCS / "backend/opmatrix_gcc.py").read_text())
    install("child", "child_backend", "import opmatrix_gcc, vendor_sdk")
    (first := tmp_path / "first").mkdir()
    shutil.move(tmp_path / "child_backend-1.0.dist-info", first)
    monkeypatch.syspath_prepend(first)
    workspace.write("matrices/m.yaml", "targets: [gcc]\nsuites: {op: relu, axes: {shape: 3}}")
    assert table(workspace.run("--matrix=m")) == {"gcc": {"passed": 1}}


def test_a_projects_backend_replaces_a_broken_installed_one(workspace, install):
    install("board", "board_backend", "import vendor_sdk")
    workspace.kernels(BOARD)
    workspace.write("matrices/m.yaml", f"targets: [board]\n{RELUS}")
    assert {each["status"] for each in workspace.plan("--matrix=m")} == {"run"}
