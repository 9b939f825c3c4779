import json
from collections import Counter

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.planning.jobs.load import read_jobs
from workspace import matrix_text, table

JOBS = """
    jobs:
      qemu: {host: x86-avx2, matrices: m, emulate: true, libraries: [nvcc]}
      avx512: {host: x86-avx512, matrices: m}
      arm: {host: aarch64, matrices: m}
      mac: {host: macos-arm64, matrices: m}
      gpu: {host: cuda, matrices: m, targets: [llvm -mcpu=core-avx2]}
    """


def test_each_resolved_target_goes_to_the_first_job_that_runs_it_best(workspace):
    arm, sve = "llvm -device=arm_cpu", "llvm -mattr=+sve"
    workspace.matrix(
        f"llvm, {arm}, {sve}, llvm -mcpu=haswell, llvm -mcpu=skx, cuda, mkl, library -path=unbuilt.so"
    )
    workspace.write("ci/jobs.yaml", JOBS)
    shares = {
        job: {
            each["target"].partition(" -path")[0]: each["status"] for each in workspace.plan(f"--job={job}")
        }
        for job in ("qemu", "avx512", "arm", "mac", "gpu")
    }
    assert shares == {
        "qemu": {"llvm": "run", sve: "emulate", "llvm -mcpu=haswell": "run", "library": "run"},
        "avx512": {"llvm -mcpu=skx": "run", "mkl": "run"},
        "arm": {"llvm": "run", arm: "duplicate", "library": "run"},
        "mac": {"llvm": "run", arm: "duplicate", "library": "run"},
        "gpu": {"llvm -mcpu=haswell": "run", "cuda": "run"},
    }


@pytest.fixture
def here(workspace):
    """Writes a jobs file whose job `here` promises this machine."""
    workspace.write("ci/here.json", workspace.command("host", "--json")[1])

    def write(keys="matrices: m", others=""):
        workspace.write("ci/jobs.yaml", f"jobs:\n{others}  here: {{host: ci/here.json, {keys}}}\n")

    return write


def test_a_job_runs_its_share_and_its_tests_and_counts_the_rest(workspace, here, host):
    workspace.kernels("opmatrix.kernel('conv2d', target='other')(right)")
    workspace.matrix(f"good, other -mtriple=s390x, metal, good -mtriple={host.arch}")
    workspace.write("checks/test_own.py", "def test_own(): assert 1 + 1 == 2")
    workspace.write("test_foreign.py", "def test_foreign(): assert False")
    mainframe = json.loads((workspace.path / "ci/here.json").read_text()) | {"arch": "s390x", "features": []}
    workspace.write("ci/s390x.json", json.dumps(mainframe))
    here("matrices: m, tests: checks", "  big: {host: ci/s390x.json, matrices: m}\n")
    result = workspace.run("--matrix-job=here", "--matrix-results=r.jsonl")
    result.assert_outcomes(passed=2, deselected=3)
    assert table(result) == {"good": {"passed": 1}, f"good -mtriple={host.arch}": {"duplicate": 1}}
    result.stdout.fnmatch_lines(
        ["deselected 1 case that no job can run*", "deselected 1 case that other jobs have"]
    )
    assert json.loads((workspace.path / "r.jsonl").read_text().splitlines()[0])["job"] == "here"
    assert (
        "the job big (its cases on good, other -mtriple=s390x)" in workspace.command("report", "r.jsonl")[1]
    )

    result = workspace.run("--matrix-job=big", "--matrix-results=big.jsonl")
    assert result.ret == 1
    assert (
        "big.jsonl (big) is cut off: its run ended before it had a plan"
        in workspace.command("report", "big.jsonl")[2]
    )
    assert f"the job 'big' promises:\n  it needs an s390x CPU and this one is {host.arch}" in str(
        result.stderr
    )


def test_a_runner_that_lacks_what_its_job_promised_fails_at_once(workspace, here, host, monkeypatch):
    workspace.kernels("opmatrix.kernel('conv2d', target='never')(lambda *arguments: open('ran', 'w'))")
    workspace.matrix("never, library -path=unbuilt.so")
    here()
    feature = "sse4_2" if host.arch == "x86_64" else "crc"
    monkeypatch.setenv("OPMATRIX_DISABLE_FEATURES", feature)
    result = workspace.run("--matrix-job=here")
    assert (result.ret, (workspace.path / "ran").exists()) == (1, False)
    result.stderr.fnmatch_lines(
        [f"  it needs {feature}*", "  library -path=unbuilt.so: there is no file at *"]
    )


@pytest.mark.parametrize(
    ("job", "arguments", "error"),
    [
        ("matrices: m", ["--job=x68"], "ci/jobs.yaml: unknown job 'x68'; did you mean 'x86'?"),
        ("matrices: m", ["--job=x86", "--target=llvm"], "gives a job its targets; drop --target"),
        ("matrices: m", ["--job=x86", "--matrix=int8"], "the job 'x86' doesn't run the matrix int8"),
        ("matrices: m", ["--job=second"], "ci/jobs.yaml:3: the job 'second' gets none of the cases"),
        ("matrices: m, targets: mkl", ["--job=x86"], "no matrix of the job 'x86' declares 'mkl'"),
        (
            "matrices: m, targets: llvm -mattr=+sve",
            ["--job=x86"],
            "can't run llvm -mattr=+sve: needs an aarch64",
        ),
    ],
)
def test_a_job_that_cannot_be_planned_is_refused(workspace, job, arguments, error):
    workspace.matrix()
    workspace.write(
        "ci/jobs.yaml", f"jobs:\n  x86: {{host: x86-avx2, {job}}}\n  second: {{host: cuda, matrices: m}}"
    )
    status, _, err = workspace.command("plan", *arguments)
    assert (status, error in err) == (4, True), err


def jobs_in(folder, text, name="jobs.yaml"):
    for path, content in ((folder / "ci" / name, text), (folder / "matrices/m.yaml", matrix_text())):
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    return read_jobs(Project(folder, folder / "matrices", folder / "ops", ()))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "jobs.yaml:1: expected a mapping with 'jobs'"),
        ("jobs: [{host: cuda}]", "jobs.yaml:1: jobs is a mapping from each job's name"),
        ("jobs: {}", "from 1 to 256 jobs, not 0"),
        ("version: 2\njobs: {}", "reads jobs format 1"),
        ("jobs:\n  a:\n", "jobs.yaml:2: expected the keys of the job 'a'"),
        ("jobs:\n  a: {host: cuda}", "jobs.yaml:2: the job 'a' runs nothing"),
        ("jobs:\n  a:\n    matrices: m", "a job needs the key 'host'"),
        ("jobs:\n  a:\n    host: cuda\n    matrix: m", "jobs.yaml:4: unknown key 'matrix'.*'matrices'"),
        (
            "jobs:\n  a:\n    host: arch64\n    matrices: m",
            "jobs.yaml:3: unknown profile 'arch64'; did you mean",
        ),
        ("jobs:\n  a:\n    host: ci/no.json\n    matrices: m", "jobs.yaml:3: no host file at ci/no.json"),
        (
            "jobs:\n  a:\n    host: cuda\n    matrices:\n    - m\n    - conv",
            "jobs.yaml:6: unknown matrix 'conv'",
        ),
        ("jobs:\n  a: {host: cuda, tests: gone}", "no test file or folder at gone"),
        ("jobs:\n  a: {host: cuda, matrices: m}\n  a: {}", "jobs.yaml:3: the key 'a' is repeated"),
    ],
)
def test_a_bad_jobs_file_is_refused_at_its_line(tmp_path, text, error):
    with pytest.raises(InputError, match=error):
        jobs_in(tmp_path, text)


def test_a_jobs_file_may_use_anchors_paths_and_either_suffix(tmp_path):
    text = "x-a: &a {matrices: [matrices/m.yaml, int8], emulate: yes}\n"
    text += "jobs: {1: {<<: *a, host: cuda, libraries: []}}"
    (job,) = jobs_in(tmp_path, text, "jobs.yml")
    assert (job.name, job.host.libraries, job.emulate) == ("1", {}, True)
    assert Counter(path.stem for path in job.matrices) == {"m": 1, "int8": 1}


def test_a_job_wins_no_case_that_its_mode_or_its_kernel_would_leave_out(workspace):
    workspace.kernels("opmatrix.tvm_kernel('conv2d', kinds='llvm')(right)")
    workspace.matrix("good", "{in_channels: 3, out_channels: 5, kernel: 3}", "axes: {size: [5, 6, 7, 8]}")
    workspace.write(
        "ci/jobs.yaml",
        """
        jobs:
          nightly: {host: x86-avx2, matrices: m, mode: {pull_request: skip, nightly: fast}}
          sweeps: {host: x86-avx2, matrices: all}
          names: {host: x86-avx2, matrices: int8}
        """,
    )

    def ids(job, *options):
        return {each["id"] for each in workspace.plan(f"--job={job}", *options) if each["status"] == "run"}

    fast, rest = ids("nightly", "--fast"), ids("sweeps", "--matrix=m")
    assert (len(fast | rest), fast & rest, ids("sweeps", "--matrix=m", "--fast")) == (4, set(), fast)
    # 'all' gives a project's float kernel no int8, so the job that asks for int8 by name has those.
    assert {each.partition("::")[2].partition("-")[0] for each in ids("names")} == {"conv2d"}


def test_a_report_knows_when_a_jobs_tests_did_not_all_run(workspace, here):
    workspace.write("pytest.ini", "[pytest]\nnorecursedirs = slow")
    workspace.write("checks/conftest.py", "def pytest_addoption(parser): parser.addoption('--own')")
    workspace.write("checks/test_a.py", "def test_a(): assert 1 + 1 == 2")
    marked = "import pytest\n@pytest.mark.matrix_targets('llvm')\ndef test_b(target): assert False"
    workspace.write("checks/slow/test_b.py", marked + "\ndef test_c(): assert 2 + 2 == 4")
    here("tests: checks/slow", "  first: {host: ci/here.json, tests: checks}\n")
    assert workspace.run("--matrix-job=first", "--own=1", "--matrix-results=r/1.jsonl").ret == 0
    assert workspace.run("--matrix-job=here", "-k", "test", "--matrix-results=r/2.jsonl").ret == 0
    status, _, err = workspace.command("report", "r", "--job=first", "--job=here")
    assert (status, err.splitlines()) == (
        1,
        [
            "opmatrix: r/2.jsonl holds only a part of the job here: its command line narrowed it",
            "opmatrix: the job first didn't collect 1 test that others left to it: "
            "checks/slow/test_b.py::test_b[llvm]",
        ],
    )
