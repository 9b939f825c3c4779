"""`opmatrix ci`: its files, its listing, the keys that it reads, and the bundled jobs."""

import json
import re
import shlex
from pathlib import Path

import pytest

from opmatrix.commands.ci.install import pip_arguments
from opmatrix.commands.ci.pipeline import identifier

ROOT = Path(__file__).parents[3]
FILES = {"github": ".github/workflows/opmatrix.yml", "jenkins": "ci/Jenkinsfile"}


def write_jobs(workspace, keys="", top="setup: []"):
    workspace.write(
        "ci/jobs.yaml", f"{top}\njobs:\n  a:\n    host: aarch64\n    matrices: int8\n    {keys}\n"
    )


def listing(workspace):
    status, out, err = workspace.command("ci", "json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize(("kind", "name"), FILES.items())
def test_check_fails_on_a_missing_stale_or_edited_file_and_writes_nothing(workspace, kind, name):
    write_jobs(workspace)
    path, remedy = workspace.path / name, f"run 'opmatrix ci {kind}' and commit it\n"
    assert workspace.command("ci", kind, "--check") == (1, "", f"opmatrix: {name} is missing; {remedy}")
    assert workspace.command("ci", kind) == (0, f"wrote {name}\n", "")
    path.write_bytes(windows := path.read_bytes().replace(b"\n", b"\r\n"))
    assert workspace.command("ci", kind, "--check") == (0, f"{name} is up to date\n", "")
    write_jobs(workspace, "shards: 2")
    status, out, err = workspace.command("ci", kind, "--check")
    assert (status, err) == (1, f"opmatrix: {name} is stale; {remedy}")
    assert re.search(r'\n\+.*SHARD"/2 ', out)
    assert workspace.command("ci", "json", "--check")[::2] == (1, err)
    assert path.read_bytes() == windows
    workspace.command("ci", kind)
    assert workspace.command("ci", kind, "--check")[0] == 0
    path.write_text(path.read_text().replace("--fast", "--fast -k relu"))
    assert workspace.command("ci", kind, "--check")[0] == 1


@pytest.mark.parametrize(("kind", "name"), FILES.items())
def test_a_hand_written_file_is_left_alone(workspace, kind, name):
    write_jobs(workspace)
    path = workspace.write(name, "mine\n")
    status, _, err = workspace.command("ci", kind)
    assert (status, path.read_text()) == (4, "mine\n")
    assert f"{name}: opmatrix didn't write this file" in err


def test_a_project_with_no_jobs_file_is_told_how_to_get_one(workspace):
    assert "'opmatrix ci init'" in workspace.command("ci", "github")[2]
    assert "--from=SOURCE" in workspace.command("ci", "init")[2]


def test_a_minimal_file_gets_its_runners_from_its_hosts(workspace):
    hosts = ["x86-avx2", "x86-avx512", "aarch64", "macos-arm64", "cuda"]
    workspace.write(
        "ci/jobs.yaml", json.dumps({"jobs": {it: {"host": it, "matrices": "int8"} for it in hosts}})
    )
    listed = listing(workspace)
    assert [job["runner"]["jenkins"] for job in listed["jobs"]] == [[each] for each in hosts]
    assert [job["runner"]["github"] for job in (*listed["jobs"], listed["merge"])] == [
        ["ubuntu-24.04"],
        ["self-hosted", "x86-avx512"],
        ["ubuntu-24.04-arm"],
        ["macos-15"],
        ["self-hosted", "cuda"],
        ["ubuntu-24.04"],
    ]
    status, _, err = workspace.command("ci", "github")
    assert (status, "nothing installs opmatrix for 'x86-avx2', " in err) == (0, True)
    assert "pip" not in (workspace.path / FILES["github"]).read_text()
    workspace.write("requirements-dev.txt", "./vendor/opmatrix\n")
    assert listing(workspace)["merge"]["setup"][-1] == "pip install --requirement requirements-dev.txt"


def test_merging_keeps_off_a_runner_that_skips_pull_requests(workspace):
    write_jobs(workspace, "mode: {pull_request: skip}\n  b: {host: macos-arm64, matrices: int8}")
    assert listing(workspace)["merge"]["runner"]["github"] == ["macos-15"]


def test_the_manuals_example(workspace):
    workspace.write(
        "ci/jobs.yaml", re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/pipelines.md").read_text())[1]
    )
    assert [len(job["shards"]) for job in listing(workspace)["jobs"]] == [4, 1]


def test_the_listing(workspace):
    keys = "shards: 2\n    mode: {pull_request: skip}\n    setup: make\n    env: {N: 010}\n    runner: [x, y]"
    other = "\n  b c: {host: cuda, matrices: int8, mode: FAST, container: img}"
    write_jobs(workspace, keys + other, "setup: [one, two]\nnightly: never\nmerge: {secrets: KEY}")
    listed = listing(workspace)
    first, second = listed["jobs"]
    assert (listed["nightly"], first["setup"], first["env"]) == (None, ["one", "two", "make"], {"N": "010"})
    assert first["runner"] == {"github": ["x", "y"], "jenkins": ["x", "y"]}
    assert first["shards"][1] == {
        "shard": "2/2",
        "commands": {
            "nightly": "pytest --matrix-job=a --matrix-shard=2/2 --full --matrix-explore=50 -n auto "
            "--matrix-results=opmatrix-results/a.2.jsonl --junitxml=opmatrix-results/a.2.xml"
        },
        "results": "opmatrix-results/a.2.jsonl",
        "junit": "opmatrix-results/a.2.xml",
    }
    assert second["mode"] == {"pull_request": "fast", "nightly": "fast"}
    assert second["container"] == {"image": "img", "options": ""}
    assert (listed["merge"]["setup"], listed["merge"]["secrets"]) == (["one", "two"], ["KEY"])
    assert {event: shlex.split(it)[5:] for event, it in listed["merge"]["commands"].items()} == {
        "pull_request": ["--job=b c"],
        "nightly": ["--job=a", "--job=b c"],
    }


@pytest.mark.parametrize(
    ("keys", "top", "expected"),
    [
        ("shards: 1000000000", "", ":6: bad shards '1000000000': expected from 1 to 256"),
        ("shards: 251", "", ": Jenkins takes at most 250 parallel stages"),
        ("timeout_minutes: 0", "", ":6: bad timeout_minutes '0': expected from 1 to 360"),
        ("mode: fats", "", ":6: unknown mode 'fats'; did you mean 'fast'?"),
        ("mode: {pull-request: fast}", "", ":6: unknown key 'pull-request' for a mode; did you mean"),
        ("mode: skip", "", ":6: this job would never run"),
        ("mode: {nightly: skip}", "", ": every job has 'nightly: skip'"),
        ("runner: []", "", ":6: bad github []"),
        ("container: {options: x}", "", ":6: a container needs the key 'image'"),
        ("env: {A B: c}", "", ":6: 'A B' can't be a variable's name"),
        ("env: {A: [b]}", "", ":6: expected text for A"),
        ("secrets: a.b", "", ":6: bad secrets 'a.b': expected a variable's name"),
        ("secrets: A\n    env: {A: b}", "", ":6: A is in env too"),
        ("setup: [echo a: b]", "", ":6: bad setup {'echo a': 'b'}: expected a shell command"),
        ('setup: "a\\0"', "", ": a NUL character can't be passed to a shell"),
        ("\n  m: {host: macos-arm64, matrices: int8, container: i}", "", ":7: a container runs Linux"),
        ("", "nightly: 0 3 * * *", ":1: bad nightly '0 3 * * *': expected a time of day in UTC"),
        ("", "branches: ['${{a}}']", ":1: bad branches"),
        ("", "merge: {shards: 2}", ":1: unknown key 'shards' for the merge job"),
    ],
)
def test_bad_input(workspace, keys, top, expected):
    write_jobs(workspace, keys, top or "setup: []")
    status, _, err = workspace.command("ci", "jenkins")
    assert (status, f"ci/jobs.yaml{expected}" in err) == (4, True), err
    assert not (workspace.path / FILES["jenkins"]).exists()


def test_a_script_too_long_for_an_expression_is_refused(workspace):
    write_jobs(workspace, "setup: run '${{' " + "a" * 21_000)
    assert "ci/jobs.yaml:3: GitHub takes no script this long" in workspace.command("ci", "github")[2]


@pytest.mark.parametrize(
    ("setup", "own", "served"),
    [
        ("pip install apache-tvm", "pip install --pre mkl", ["a", "b"]),
        ("pip install apache-tvm==0.27.0", "", ["a", "b"]),  # its FFI may still change
        ("pip install -r loose.txt", "", ["a", "b"]),
        ("pip install 'opmatrix[tvm] @ https://example.invalid/o.whl'", "", ["a", "b"]),
        ("bash ci/setup.sh", "", ["a", "b"]),
        ("pip install apache-tvm", "pip install ./tvm", ["a"]),
        ("pip install apache-tvm", "pip install --pre -i https://example.invalid apache-tvm", ["a"]),
        ("pip install apache-tvm", "pip install 'apache-tvm<0.27'", ["a"]),
        ("make", "pip install apache-tvm", ["b"]),
        ("make\npin: true", "", ["a", "b"]),
        ("pip install -e .\npin: true", "", ["a", "b"]),
        ("pip install my-compiler\npin: true", "", ["a", "b"]),
        ("make", "", None),
        ("[make, pip install -r built.txt]", "", None),  # or the merge would find the pipeline stale
        ("pip install apache-tvm\npin: false", "", None),
        ("pip install -c exact.txt apache-tvm", "", None),
        ("""['export PIP_CONSTRAINT="$PWD/exact.txt"', pip install apache-tvm]""", "", None),
        ("pip install ./tvm apache-tvm", "", None),
        ("pip install --no-index -f dist apache-tvm", "", None),
    ],
)
def test_only_jobs_that_leave_tvms_version_to_pip_wait_for_it(workspace, checkout, setup, own, served):
    workspace.write(".gitignore", "built.txt")
    workspace.write("built.txt", "apache-tvm")
    workspace.write("loose.txt", "apache_tvm>=0.26")
    workspace.write("exact.txt", "apache-tvm==0.27.0\napache-tvm-ffi==0.1.16")
    workspace.write("ci/setup.sh", "make\npip install -r loose.txt")
    workspace.write("tvm/pyproject.toml", "project.name = 'apache-tvm'")
    other = f"\n  b: {{host: cuda, matrices: int8, setup: {json.dumps([own] * bool(own))}}}"
    write_jobs(workspace, other, f"setup: {setup}")
    pin = listing(workspace)["pin"]
    assert (pin and pin["jobs"]) == served


def test_ids_are_valid_and_distinct_where_case_is_ignored():
    names = [
        "a-b",
        "a_b",
        "a b",
        "a.b",
        "A-b",
        "merge",
        "1",
        "é",
        "è",
        "x" * 300,
        "x" * 301,
        identifier("a b"),
    ]
    ids = [identifier(name) for name in names]
    assert ids[:2] == names[:2]
    assert len({*ids, "merge"}) == len(names) + 1
    assert all(re.fullmatch(r"[a-z][a-z0-9_-]{0,60}", each) for each in ids)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("requirements.txt", "numpy\nopmatrix[mkl] @ file:///w.whl", "--requirement requirements.txt"),
        ("requirements.txt", "-e ../opmatrix", "--requirement requirements.txt"),
        ("requirements.txt", "opmatrix>=0.1\n# ./opmatrix\nnumpy  # see ../opmatrix", ""),
        ("pyproject.toml", "project.name = 'opmatrix'", "--editable ."),
        ("pyproject.toml", "project.dependencies = ['opmatrix']", ""),
        ("pyproject.toml", "project.optional-dependencies.t = ['opmatrix@file:///w']", "--editable .[t]"),
    ],
)
def test_the_default_set_up_takes_opmatrix_only_from_a_place_that_the_project_names(
    tmp_path, name, text, expected
):
    (tmp_path / name).write_text(text)
    assert " ".join(pip_arguments(tmp_path) or ()) == expected
