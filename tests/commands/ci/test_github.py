"""The workflow, read by actionlint, and played step by step as GitHub's runner would."""

import fnmatch
import importlib.metadata
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from equipment import need

ROOT = Path(__file__).parents[3]
PLACE = "runs-on", "container"
NO_BASE = "no readable results of the main branch"


def spelled(value):
    return json.dumps(value) if isinstance(value, bool) else str(value)


class Runner:
    """Knows only the expressions and the actions that the workflow uses. Every job gets the one checkout."""

    def __init__(self, hostile, event, origin="us/project"):
        self.hostile = hostile
        [path] = (hostile.repository / ".github/workflows").iterdir()
        self.workflow = yaml.safe_load(path.read_bytes())
        self.context = {
            "github.event_name": event,
            "github.event.pull_request.head.repo.full_name": origin if event == "pull_request" else None,
            "github.repository": "us/project",
            "github.run_id": 7,
            "github.run_attempt": 1,
            "secrets.TOKEN": "s3cret",
            "github.base_ref": "main" if event == "pull_request" else "",
            "github.ref": "refs/heads/main" if event in {"push", "schedule"} else "refs/pull/1/merge",
            "github.event.merge_group.base_ref": "refs/heads/main" if event == "merge_group" else None,
            "github.event.repository.default_branch": "main",
            "github.sha": "c0ffee",
            "runner.os": "Linux",
            "runner.arch": "X64",
        }
        self.caches = {}
        self.artifacts, self.endings, self.names, self.saved = {}, {}, [], []
        self.summary = hostile.repository.parent / "summary"

    def value(self, expression):
        known = self.context | {"join(needs.*.result, ' ')": " ".join(self.endings.values())}
        known |= {"always()": True, "!cancelled()": True}
        known |= {f"needs.{name}.result": ending for name, ending in self.endings.items()}
        known = (
            dict.fromkeys(re.findall(r"\b(?:steps|needs)\.[\w-]+\.outputs\.[\w-]+", expression), "") | known
        )
        words = {word: repr(it) for word, it in known.items()} | {"&&": "and", "||": "or", "!(": "not ("}
        python = re.sub(
            "|".join([*map(re.escape, sorted(words, key=len, reverse=True)), "'(?:[^']|'')*'"]),
            lambda match: words.get(match[0]) or repr(match[0][1:-1].replace("''", "'")),
            expression.removeprefix("${{").removesuffix("}}").strip(),
        )
        return eval(python, {"fromJSON": json.loads, "format": str.format, "hashFiles": self.hash_files})

    def hash_files(self, *patterns):
        return "hash" * any(any(self.hostile.repository.glob(each)) for each in patterns)

    def started(self):
        """The runner and the container of each job that starts."""
        return {
            name: [self.value(it) if str(it).startswith("${{") else it for it in map(job.get, PLACE)]
            for name, job in self.workflow["jobs"].items()
            if self.value(job.get("if", "True"))
        }

    def text(self, template):
        return re.sub(
            r"\$\{\{((?:'[^']*'|[^'])*?)\}\}", lambda match: spelled(self.value(match[1])), template
        )

    def play_shards(self, **environment):
        for name in self.workflow["jobs"]["merge"]["needs"]:
            job = self.workflow["jobs"][name]
            if self.value(job.get("if", "True")) and all(
                self.endings[it] == "success" for it in job.get("needs", ())
            ):
                shards = job["strategy"]["matrix"]["shard"] if "strategy" in job else [None]
                passed = [self.play(name, each, **environment) for each in shards]
                self.endings[name] = "success" if all(passed) else "failure"
            else:
                self.endings[name] = "skipped"

    def play(self, name, shard=None, **environment):
        job, passed = self.workflow["jobs"][name], True
        self.context["matrix.shard"], self.log = shard, ""
        self.names.append(self.text(job["name"]))
        self.context = {key: it for key, it in self.context.items() if not key.startswith("steps.")}
        for folder in ("opmatrix-results", ".opmatrix-ci"):
            shutil.rmtree(self.hostile.repository / folder, ignore_errors=True)
        for step in job["steps"]:
            condition = step.get("if", "True")
            if self.value(condition) and (passed or re.search("always|cancelled", condition)):
                passed &= self.run(step, environment) if "run" in step else self.use(step)
        self.context |= {
            f"needs.{name}.outputs.{key}": self.text(it) for key, it in job.get("outputs", {}).items()
        }
        return passed

    def run(self, step, environment):
        variables = {name: self.text(it) for name, it in (self.workflow["env"] | step.get("env", {})).items()}
        (outputs := self.summary.with_name("outputs")).write_text("")
        variables |= {"GITHUB_STEP_SUMMARY": str(self.summary), "GITHUB_OUTPUT": str(outputs), **environment}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", self.text(step["run"])],
            cwd=self.hostile.repository,
            env=self.hostile.environment | variables,
            capture_output=True,
            text=True,
        )
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        self.log += done.stdout + done.stderr
        print(done.stdout, done.stderr)
        return done.returncode == 0

    def use(self, step):
        action, given = step["uses"], {name: self.text(str(it)) for name, it in step["with"].items()}
        path = self.hostile.repository / given.get("path", "")
        if "upload" in action:
            assert re.fullmatch(r"[a-z0-9_.-]+", given["name"])
            assert given["name"] not in self.artifacts
            if files := {each.name: each.read_bytes() for each in path.glob("*")}:
                self.artifacts[given["name"]] = files
            return bool(files)
        if "download" in action:
            for name in fnmatch.filter(self.artifacts, given["pattern"]):
                (path / name).mkdir(parents=True)
                for file, content in self.artifacts[name].items():
                    (path / name / file).write_bytes(content)
        if "save" in action:
            self.saved += [given["key"]] * (path.name == ".opmatrix-cache")
            files = () if path.name == ".opmatrix-cache" else path.iterdir()
            self.caches.setdefault(given["key"], {each.name: each.read_bytes() for each in files})
        if "restore" in action:
            prefixes = [given["key"], *given.get("restore-keys", "").splitlines()]
            self.restored = next(
                (key for it in prefixes for key in reversed(self.caches) if key.startswith(it)), None
            )
            self.context[f"steps.{step.get('id')}.outputs.cache-primary-key"] = given["key"]
            self.context[f"steps.{step.get('id')}.outputs.cache-hit"] = spelled(self.restored == given["key"])
            for name, content in self.caches.get(self.restored, {}).items():
                path.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content)
        return True

    def merge_again(self):
        self.context["github.run_attempt"] += 1
        return self.play("merge")


def test_a_run_is_green_only_with_every_shard_and_a_fresh_workflow(workspace, hostile):
    assert workspace.command("ci", "github")[0] == 0
    runner = Runner(hostile, "push")
    runner.play_shards()
    assert list(runner.endings.values()) == ["success", "skipped"]
    assert runner.names == [f"{hostile.name} 1/2", f"{hostile.name} 2/2"]
    assert hostile.seen() == [hostile.text, f"{hostile.name}\n", "s3cret"]
    assert len(set(runner.saved)) == 2
    for number, files in enumerate(runner.artifacts.values(), 1):
        results, junit = (files[name] for name in sorted(files))
        header = json.loads(results.splitlines()[0])
        assert (header["job"], header["mode"], header["shard"]) == (hostile.name, "fast", f"{number}/2")
        assert b'tests="1"' in junit
    assert runner.play("merge")
    assert runner.summary.read_bytes() == runner.artifacts["opmatrix-report.1"]["summary.md"]
    assert NO_BASE in runner.summary.read_text()
    [base] = (files for key, files in runner.caches.items() if ":base:" in key)
    assert sorted(base.values()) == sorted(
        content for files in runner.artifacts.values() for name, content in files.items() if ".jsonl" in name
    )

    whole = dict(runner.artifacts)
    del runner.artifacts[next(iter(whole))]
    assert not runner.merge_again()
    assert "is missing shard 1/2" in runner.log
    assert ("no longer run" in runner.log, NO_BASE in runner.log) == (True, False)
    assert [files for key, files in runner.caches.items() if ":base:" in key] == [base, base]

    # Retries that die in their set-up leave the good results of the first attempt.
    runner.artifacts = dict(whole)
    runner.play_shards(BROKEN="1")
    assert len(set(runner.saved)) == 4
    gate = runner.workflow["jobs"]["merge"]["steps"][-1]
    assert (gate["if"], runner.run(gate, {})) == ("always()", False)
    assert "0 of 1 jobs passed" in runner.log

    runner.endings = dict(zip(runner.endings, ["success", "skipped"], strict=True))
    jobs = hostile.rootdir / "ci/jobs.yaml"
    jobs.write_text(jobs.read_text().replace('"jobs": {', '"jobs": {new: {host: aarch64, matrices: m}, '))
    for files in runner.caches.values():
        files.update(dict.fromkeys(files, b"damaged\n"))
    runner.context["github.event_name"], before = "pull_request", len(runner.caches)
    assert not runner.merge_again()
    assert ("is stale" in runner.log, len(runner.caches)) == (True, before)
    summary = runner.artifacts[f"opmatrix-report.{runner.context['github.run_attempt']}"][
        "summary.md"
    ].decode()
    assert ("exactly once" in runner.log, NO_BASE in summary) == (True, True)


@pytest.mark.parametrize(
    ("event", "context", "expected"),
    [
        ("pull_request", {"steps.parent.outputs.commit": "old"}, "main:old"),
        ("pull_request", {"steps.parent.outputs.commit": "unfinished"}, "main:new"),
        ("pull_request", {"github.base_ref": "v1"}, "v1:released"),
        ("pull_request", {"github.base_ref": "a-feature"}, "main:new"),
        ("merge_group", {"github.event.merge_group.base_ref": "refs/heads/v1"}, "v1:released"),
    ],
)
def test_the_base_is_the_parent_commits_or_else_the_latest_of_its_branch(workspace, event, context, expected):
    project = generate(workspace, {"a": {}})
    main, runner = Runner(project, "push"), Runner(project, event)
    restore, save = (
        it for it in main.workflow["jobs"]["merge"]["steps"] if "main branch" in it.get("name", "")
    )
    workspace.write(".opmatrix-ci/base/a.1.jsonl", "")
    for branch, commit in (("main", "old"), ("v1", "released"), ("main", "new"), ("v1.1", "other")):
        main.context |= {"github.ref": f"refs/heads/{branch}", "github.sha": commit}
        main.use(save)
    runner.caches, runner.context = main.caches, runner.context | context
    runner.use(restore)
    assert runner.restored.startswith(f"opmatrix:base:refs/heads/{expected}:")
    assert [it.value(save["if"]) for it in (main, runner, Runner(project, "schedule"))] == [
        True,
        False,
        False,
    ]
    assert restore["continue-on-error"] is save["continue-on-error"] is True


def test_a_later_release_does_not_split_a_run_or_replace_an_own_build(workspace):
    """pip is a stand-in that logs its constraints. `opmatrix ci pins` reads this machine's packages."""
    pip = '[[ $1 == install ]] || exec test "$1$OWN_BUILD" = show1\n'
    pip += 'echo "$*:" $(cat /dev/null $PIP_CONSTRAINT) >> log'
    real = Path(sys.executable).with_name("opmatrix")
    for name, script in {
        "pip": pip,
        "pytest": "",
        "opmatrix": f'[[ $2 != pins ]] || exec {real} "$@"',
    }.items():
        workspace.write(f"bin/{name}", f"#!/bin/bash\n{script}\n").chmod(0o755)
    jobs = {
        "a": {"setup": "pip install more"},
        "b": {"setup": "pip install apache-tvm==0.26.0 apache-tvm-ffi==0.1.12"},
    }
    top = """setup: ['export PATH="$PWD/bin:$PATH"', pip install apache-tvm]"""
    runner = Runner(generate(workspace, jobs, top), "pull_request")
    runner.hostile.environment.pop("PIP_CONSTRAINT", None)
    assert [job.get("needs") for job in runner.workflow["jobs"].values()] == [
        None,
        ["_pin"],
        None,
        ["_pin", "a", "b"],
    ]
    assert runner.play("_pin")
    runner.play("a", 1)
    runner.context["github.run_attempt"] = 2
    runner.play("a", 1, OWN_BUILD="1")
    pins = " ".join(f"{it}=={importlib.metadata.version(it)}" for it in ("apache-tvm", "apache-tvm-ffi"))
    assert (workspace.path / "log").read_text().splitlines()[::2] == [
        "install apache-tvm:",
        f"install apache-tvm: {pins}",
        "install apache-tvm:",
    ]
    assert set((workspace.path / "log").read_text().splitlines()[1::2]) == {"install more:"}
    assert runner.play("_pin", OWN_BUILD="1")
    assert runner.context["needs._pin.outputs.pins"] == ""
    gate = runner.workflow["jobs"]["merge"]["steps"][-1]
    for endings, passes in (("success success success", True), ("success failure success", False)):
        runner.endings = dict(zip(["_pin", "a", "b"], endings.split(), strict=True))
        assert runner.run(gate, {}) is passes


def test_downloads_are_cached_where_they_would_be_lost_and_cannot_leak(workspace):
    jobs = {
        "hosted": {},
        "boxed": {"runner": "self-hosted", "container": "image"},
        "own": {"runner": "self-hosted"},
        "secret": {"secrets": "INDEX_TOKEN"},
        "placed": {"env": {"PIP_CACHE_DIR": "/var/cache/pip"}},
    }
    workflow = Runner(generate(workspace, jobs), "push").workflow
    counts = {name: str(job).count(".opmatrix-ci/pip") for name, job in workflow["jobs"].items()}
    assert counts == {"hosted": 4, "boxed": 4, "own": 0, "secret": 0, "placed": 0, "merge": 4}


def generate(workspace, jobs, top="setup: ./install"):
    jobs = {name: {"host": "x86-avx2", "matrices": "int8", **keys} for name, keys in jobs.items()}
    workspace.write("ci/jobs.yaml", f"{top}\njobs: {json.dumps(jobs)}")
    assert workspace.command("ci", "github")[0] == 0
    return SimpleNamespace(repository=workspace.path, environment=dict(os.environ))


def test_a_fork_runs_only_on_githubs_runners(workspace):
    hosted = {"Ubuntu-latest": "x86-avx2", "ubuntu-24.04-arm": "aarch64", "macos-15": "macos-arm64"}
    own = ["Self-Hosted", ["linux", "gpu"], "arc-set", "ubuntu-24.04-gpu", ["ubuntu-24.04", "gpu"]]
    jobs = {f"hosted{index}": {"runner": label, "host": hosted[label]} for index, label in enumerate(hosted)}
    closed = {f"own{index}": {"runner": label} for index, label in enumerate(own)}
    closed |= {"implied": {"host": "cuda"}, "daily": {"runner": "gpu", "mode": {"nightly": "skip"}}}
    project = generate(workspace, jobs | closed)
    for origin in ("them/project", None):  # a deleted fork has no name
        assert Runner(project, "pull_request", origin).started().keys() == {*jobs, "merge"}
    for event in ("pull_request", "push", "merge_group"):
        assert Runner(project, event).started().keys() == {*jobs, *closed, "merge"}
    assert Runner(project, "schedule").started().keys() == {*jobs, *closed, "merge"} - {"daily"}


def test_a_runner_can_be_opened_to_forks(workspace):
    project = generate(workspace, {"a": {"runner": "gpu", "allow_forks": True}, "b": {"runner": "gpu"}})
    started = Runner(project, "pull_request", "them/project").started()
    assert started == {"a": ["gpu", None], "merge": ["gpu", None]}


BOX = {"image": "it's ${{ a }}", "options": "--gpus all"}


@pytest.mark.parametrize(
    ("others", "top", "usual", "for_forks", "setup"),
    [
        ({"b": {"host": "macos-arm64", "setup": "./b"}}, "", [["gpu"], BOX], [["macos-15"], ""], "./b"),
        (
            {"b": {"mode": {"pull_request": "skip"}}},
            "",
            [["gpu"], BOX],
            [["ubuntu-24.04"], BOX | {"options": ""}],
            "./a",
        ),
        (
            {},
            "merge: {runner: [x, y], setup: []}",
            [["x", "y"], None],
            [["ubuntu-24.04"], None],
            "requirements.txt",
        ),
    ],
    ids=["another job's machine", "its own image", "the default set-up"],
)
def test_the_merge_of_a_fork_leaves_a_self_hosted_runner(workspace, others, top, usual, for_forks, setup):
    workspace.write("requirements.txt", "git+https://example.invalid/opmatrix.git\n-e ./more")
    workspace.write("more/setup.py", "")
    project = generate(workspace, {"a": {"runner": "gpu", "container": BOX, "setup": "./a"}} | others, top)
    assert Runner(project, "pull_request").started()["merge"] == usual
    runner = Runner(project, "pull_request", "them/project")
    assert runner.started()["merge"] == for_forks
    steps = [it for it in runner.workflow["jobs"]["merge"]["steps"] if runner.value(it.get("if", "True"))]
    [script] = [step["run"] for step in steps if "opmatrix report" in step.get("run", "")]
    assert f"{setup}\n" in script


@pytest.mark.parametrize("broken", [False, True], ids=["with a report", "when the set-up fails"])
def test_the_merge_fails_and_names_the_jobs_when_a_fork_could_run_none(workspace, broken):
    setup = "exit 3" if broken else f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH"
    project = generate(
        workspace, {"a": {"host": "cuda"}, "b": {"runner": "big"}}, f"setup: {json.dumps(setup)}"
    )
    runner = Runner(project, "pull_request", "them/project")
    runner.summary = workspace.path / "summary"
    runner.play_shards()
    assert (runner.endings, runner.artifacts) == ({"a": "skipped", "b": "skipped"}, {})
    assert not runner.play("merge")
    assert runner.summary.read_text().startswith("Jobs not run: a, b. This pull request comes from a fork")
    assert ("opmatrix-report.1" in runner.artifacts) is not broken


@pytest.mark.parametrize(
    ("event", "runs"), [("push", False), ("schedule", True), ("workflow_dispatch", True)]
)
def test_the_timer_and_the_button_start_a_nightly_run(workspace, hostile, event, runs):
    workspace.command("ci", "github")
    runner = Runner(hostile, event)
    assert runner.text(runner.workflow["env"]["OPMATRIX_EVENT"]) == ("nightly" if runs else "pull_request")
    assert runner.value(list(runner.workflow["jobs"].values())[1]["if"]) is runs
    assert runner.text(runner.workflow["env"]["OPMATRIX_SEED"]) == "7"
    [script] = (it["run"] for it in next(iter(runner.workflow["jobs"].values()))["steps"] if "run" in it)
    assert re.findall(r"--(?:fast|full) (.*)-n auto", script) == [
        '--matrix-explore=2 --matrix-seed="$OPMATRIX_SEED" ',
        "",
    ]


def test_actionlint_accepts_ours_and_a_hostile_one(workspace, hostile, host):
    need(host, "actionlint")
    jobs = hostile.rootdir / "ci/jobs.yaml"
    more = """"merge": {host: cuda, matrices: m, container: {image: 'a:${{ b }}', options: --gpus all},
        mode: {nightly: skip}}, "1e3": {host: macos-arm64, matrices: m},
        "true": {host: aarch64, matrices: m, setup: pip install apache-tvm},"""
    jobs.write_text(jobs.read_text().replace('"jobs": {', f'branches: [1e3, "v/**"], "jobs": {{{more}'))
    assert workspace.command("ci", "github")[0] == 0
    labels = workspace.write("labels.yaml", "self-hosted-runner: {labels: [x86-avx512, cuda]}")
    files = [ROOT / ".github/workflows/opmatrix.yml", *hostile.repository.glob(".github/workflows/*")]
    done = subprocess.run(
        ["actionlint", "-shellcheck=", "-config-file", labels, *files], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_what_the_workflow_asks_of_github(workspace):
    workspace.write(
        "ci/jobs.yaml",
        """
        branches: [trunk, release/*]
        nightly: 0:05
        python: 3.20
        setup: ./install
        jobs:
          plain: {host: aarch64, matrices: int8, shards: 3, timeout_minutes: 20}
          boxed: {host: cuda, matrices: int8, container: {image: i, options: --gpus all}, runner: gpu}
          own: {host: x86-avx512, matrices: int8, env: {OPMATRIX_CACHE_DIR: /var/cache/opmatrix}}
        """,
    )
    assert workspace.command("ci", "github") == (0, "wrote .github/workflows/opmatrix.yml\n", "")
    workflow = yaml.safe_load((workspace.path / ".github/workflows/opmatrix.yml").read_bytes())
    assert workflow["permissions"] == {"contents": "read"}
    assert workflow["on"]["push"] == {"branches": ["trunk", "release/*"]}
    assert workflow["on"]["schedule"] == [{"cron": "5 0 * * *"}]
    plain, boxed, own, merge = workflow["jobs"].values()
    assert plain["strategy"] == {"fail-fast": False, "matrix": {"shard": [1, 2, 3]}}
    assert (plain["timeout-minutes"], plain["steps"][4]["timeout-minutes"]) == (35, 20)
    assert [step["with"] for step in plain["steps"][:2]] == [
        {"persist-credentials": False},
        {"python-version": "3.20"},
    ]
    assert (boxed["runs-on"], boxed["container"]) == ("gpu", {"image": "i", "options": "--gpus all"})
    assert "setup-python" not in str(boxed)
    assert [step.get("uses", "run").partition("@")[0] for step in own["steps"]] == [
        "actions/checkout",
        "run",
        "actions/upload-artifact",
    ]
    assert (merge["if"], merge["needs"]) == ("always()", ["plain", "boxed", "own"])
