"""A report merges only the results that belong together, and shows what none of them ran."""

import json
import subprocess

import pytest

KERNEL = """
    def mine(params, *inputs):
        import late
        return right(params, *inputs) * (-1 if params.batch == int(os.getenv("WRONG_AT", 0)) else 1)
    opmatrix.kernel("conv2d", target="mine")(mine)
    """
MARKED = """
    import pytest

    @pytest.mark.matrix_targets("llvm")
    def test_good(target): pass

    {comment}
    @pytest.mark.skipif(True, reason="not today")
    @pytest.mark.matrix_targets("llvm")
    def test_other(target): pass
    """


@pytest.fixture
def project(workspace, monkeypatch):
    monkeypatch.delenv("GITHUB_RUN_ATTEMPT", raising=False)
    workspace.write("pytest.ini", "[pytest]")
    workspace.write("late.py", "VERSION = 1")
    workspace.kernels(KERNEL)
    workspace.matrix("mine", suite="axes: {batch: [1, 2]}")
    return workspace


def run(workspace, name, *arguments):
    return workspace.run(*arguments, f"--matrix-results=r/{name}.jsonl").ret


def commit(workspace):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "late.py"], ["commit", "-qm", "m", "--allow-empty"]):
        subprocess.run([*git, *words], cwd=workspace.path, check=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=workspace.path, text=True)[:12]


def job(workspace, more="matrices: m"):
    host = json.loads(workspace.command("host", "--json")[1]) | {"libraries": {}, "gpus": []}
    workspace.write("host.json", json.dumps(host))
    workspace.write("ci/jobs.yaml", f"setup: []\njobs:\n  cpu: {{host: host.json, runner: any, {more}}}\n")


def test_only_a_true_retry_replaces_a_failure_and_it_names_what_flipped(project, monkeypatch):
    passing, failing = (each["id"] for each in project.plan("--matrix=m"))
    monkeypatch.setenv("WRONG_AT", "2")
    assert run(project, "first", "--matrix=m") == 1
    monkeypatch.delenv("WRONG_AT")
    for arguments, cause in [
        ([passing], "other cases"),
        (["--matrix=m", "--matrix-seed=1"], "its seed is 1"),
    ]:
        assert run(project, "second", *arguments, "--matrix-attempt=2") == 0
        status, out, problems = project.command("report", "r")
        assert (status, f"failed: {failing}" in out) == (1, True)
        assert "is no retry of r/first.jsonl" in problems
        assert cause in problems
    assert run(project, "second", "--matrix=m", "--matrix-attempt=2") == 0
    status, out, _ = project.command("report", "r")
    assert (status, f"no longer fails 1 case that attempt 1 failed: {failing}\n" in out) == (0, True)


@pytest.mark.parametrize("changed", ["ops/mine.py", "late.py", "the package late", "the commit"])
def test_shards_of_different_code_do_not_merge(project, changed, tmp_path_factory, monkeypatch):
    edited = project.path / changed
    if changed == "the package late":
        edited = (project.path / "late.py").rename(tmp_path_factory.mktemp("installed") / "late.py")
        monkeypatch.syspath_prepend(edited.parent)
    first = commit(project) if changed == "the commit" else None
    assert run(project, "1", "--matrix=m", "--matrix-shard=1/2") == 0
    if first:
        commit(project)
    else:
        edited.write_text(f"{edited.read_text()}\n# edited\n")
    assert run(project, "2", "--matrix=m", "--matrix-shard=2/2") == 0
    status, out, problems = project.command("report", "r")
    assert (status, f"tested different code: {changed} is " in problems) == (1, True), problems
    assert (f"tested commit {first}" if first else "tested on 20") in out


def test_a_target_that_no_job_runs_fails_the_merge_until_a_comment_accepts_it(project):
    job(project)
    project.matrix("mine, cuda")
    assert run(project, "cpu", "--matrix-job=cpu") == 0
    status, out, problems = project.command("report", "r", "--markdown=r.md", "--html=r.html")
    assert (status, "accept not-executed[cuda]: REASON" in problems) == (1, True)
    for page in (out, (project.path / "r.md").read_text(), (project.path / "r.html").read_text()):
        assert "no job can execute cuda" in page
    status, _, problems = project.command("ci", "github")
    assert (status, "no job can execute cuda" in problems) == (1, True)

    path = project.path / "matrices/m.yaml"
    path.write_text(f"# opmatrix: accept not-executed: no GPU yet\n{path.read_text()}")
    assert run(project, "cpu", "--matrix-job=cpu") == project.command("ci", "github")[0] == 0
    status, out, _ = project.command("report", "r")
    assert (status, "; accepted: no GPU yet" in out) == (0, True)


def test_a_comment_with_no_topic_holds_for_one_target_only(project):
    job(project)
    path = project.matrix("mine, cuda, opencl")
    text = path.read_text()
    for topic, unaccepted in [("", ["cuda", "opencl"]), ("[cuda]", ["opencl"])]:
        path.write_text(f"# opmatrix: accept not-executed{topic}: no GPU yet\n{text}")
        assert [each["topic"] for each in project.audit()["findings"]] == unaccepted


def test_a_matrix_that_no_job_has_is_refused_by_ci(project):
    job(project)
    path = project.matrix("good, cuda", name="forgotten")
    path.write_text(f"# opmatrix: accept not-executed: no GPU yet\n{path.read_text()}")
    status, _, problems = project.command("ci", "jenkins")
    assert (status, "matrices/forgotten.yaml:2: no job has this matrix" in problems) == (1, True)


def test_a_demanded_job_without_results_is_shown_as_not_run(workspace):
    (workspace.path / "r").mkdir()
    status, out, _ = workspace.command("report", "r", "--job=gpu", "--html=r.html")
    assert (status, "not run: the job gpu: it has no results" in out) == (1, True)


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        (MARKED.format(comment=""), 1, "test_other[llvm]: it was skipped: not today"),
        (MARKED.format(comment="# opmatrix: accept not-executed: soon"), 0, "not today; accepted: soon"),
        (
            f"    import pytest; pytest.importorskip('absent'){MARKED.format(comment='')}",
            1,
            "all of it was skipped",
        ),
    ],
    ids=["skipif", "accepted", "importorskip"],
)
def test_a_marked_test_that_every_job_skips_fails_the_merge(project, text, status, said):
    job(project, "matrices: m, tests: tests")
    project.write("tests/test_marked.py", text)
    assert run(project, "cpu", "--matrix-job=cpu") == 0
    merged = project.command("report", "r")
    assert (merged[0], said in merged[1]) == (status, True), merged


@pytest.mark.parametrize(
    ("options", "variable", "status"),
    [(["-qk", "good"], "", 1), ([], " -k good", 1), (["-q", "-m", "not slow"], "", 0)],
)
def test_a_job_is_narrowed_by_a_filter_however_it_is_given(project, monkeypatch, options, variable, status):
    job(project, "tests: tests, matrices: []")
    (project.path / "matrices/m.yaml").unlink()
    project.write("pytest.ini", "[pytest]\naddopts = -m 'not slow'")
    project.write("tests/test_plain.py", "def test_good(): pass\ndef test_other(): pass")
    monkeypatch.setenv("PYTEST_ADDOPTS", f"--assert=plain{variable}")
    assert run(project, "cpu", "--matrix-job=cpu", *options) == 0
    merged = project.command("report", "r", "--job=cpu")
    assert (merged[0], "holds only a part of the job" in merged[2]) == (status, bool(status))


def test_a_comment_on_a_test_accepts_only_the_target_that_it_means(project):
    job(project, "matrices: m, tests: tests")
    text = MARKED.replace('"llvm")\n    def test_other', '"llvm", "cuda")\n    def test_other')
    project.write("tests/test_marked.py", text.format(comment="# opmatrix: accept not-executed: no GPU"))
    assert run(project, "cpu", "--matrix-job=cpu") == 0
    status, _, problems = project.command("report", "r")
    assert (status, "accept not-executed[llvm]: REASON" in problems) == (1, True)


def test_a_skipped_folder_fails_the_merge_and_a_filtered_test_is_listed(project):
    job(project, "matrices: m, tests: tests")
    project.write("pytest.ini", "[pytest]\naddopts = -k 'not other'")
    project.write("tests/test_marked.py", MARKED.format(comment=""))
    project.write("tests/sub/conftest.py", "import pytest\npytest.importorskip('absent')")
    project.write(
        "tests/sub/test_more.py", "from helpers import on_cpus\n@on_cpus\ndef test_it(target): pass"
    )
    assert run(project, "cpu", "--matrix-job=cpu") == 0
    status, out, problems = project.command("report", "r")
    assert (status, problems.count("not run: "), "not run: tests/sub: all of it" in problems) == (1, 1, True)
    assert "test_other[llvm]: a filter such as -m left it out" in out


def test_a_target_that_takes_no_case_is_refused_by_ci(project):
    job(project)
    project.write("matrices/m.yaml", "targets: [llvm, mine]\nsuites: {op: relu, workloads: {shape: 3}}")
    status, _, problems = project.command("ci", "github")
    assert (status, "mine executes none of these" in problems) == (1, True)


def test_a_change_to_a_tracked_file_between_shards_does_not_merge(project):
    project.write("ops/mine.py", (project.path / "ops/mine.py").read_text().replace("import late", "pass"))
    commit(project)
    assert run(project, "1", "--matrix=m", "--matrix-shard=1/2") == 0
    project.write("late.py", "VERSION = 2")
    assert run(project, "2", "--matrix=m", "--matrix-shard=2/2") == 0
    assert "the uncommitted change is none and " in project.command("report", "r")[2]


def test_shards_that_generate_code_merge_and_a_retry_replaces_an_early_death(project):
    generating = "open('late.py', 'w').write(f'BATCH = {params.batch}'); import late"
    project.write(
        "ops/mine.py", (project.path / "ops/mine.py").read_text().replace("import late", generating)
    )
    assert [run(project, each, "--matrix=m", f"--matrix-shard={each}/2") for each in (1, 2)] == [0, 0]
    assert run(project, "2", "--matrix=m", "--matrix-shard=2/2", "--no-such-option") == 4
    assert project.command("report", "r")[0] == 1
    assert run(project, "again", "--matrix=m", "--matrix-shard=2/2", "--matrix-attempt=2") == 0
    assert project.command("report", "r")[::2] == (0, "")
