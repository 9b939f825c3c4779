"""The Jenkinsfile, evaluated by Groovy against `jenkins.groovy`. One test, because a JVM is slow to start."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

from equipment import need

HERE = Path(__file__).parent


def test_a_build_is_green_only_with_every_shard(workspace, hostile, host):
    need(host, "groovy")
    jobs = hostile.rootdir / "ci/jobs.yaml"
    box = json.dumps({"image": "python:3.11", "options": "-e A='$B'"})
    text = jobs.read_text()
    jobs.write_text(text.replace('"setup": [', '"setup": ["pip install apache-tvm", '))
    assert workspace.command("ci", "jenkins")[0] == 0
    loose = shutil.move(hostile.rootdir / "ci/Jenkinsfile", hostile.repository.parent / "Loose")
    jobs.write_text(text.replace('"shards": 2', f'"shards": 2, "container": {box}'))
    assert workspace.command("ci", "jenkins") == (0, "wrote ci/Jenkinsfile\n", "")
    copy = shutil.copy(hostile.rootdir / "ci/Jenkinsfile", hostile.repository.parent)
    done = subprocess.run(
        ["groovy", HERE / "jenkins.groovy", HERE.parents[2] / "ci/Jenkinsfile", copy, loose],
        cwd=hostile.repository,
        env=hostile.environment | {"JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    ours, mishaps, bases, pull_request, pinned, nightly, dropped, broken = json.loads(done.stdout).values()

    assert ours["stage"][-3:] == ["aarch64-emulated 1/1", "large 1/1", "Merge"]
    assert len(ours["sh"]) == len(ours["stage"]) - 2  # one holds the others, and `large` waits for the night
    assert ours["cron"] == ["TZ=UTC\n17 3 * * *"]

    # The build's result, and whether the merge ran.
    assert mishaps == {
        "checkout": ["FAILURE", True],
        "shard_limit": ["ABORTED", True],
        "build_limit": ["ABORTED", False],
        "abort": ["ABORTED", False],
        "abort_in_queue": ["ABORTED", False],
        "checkout_then_abort": ["ABORTED", False],
        "failure_then_abort": ["ABORTED", False],
    }

    # The build's result, the project that the base came from, and whether the build keeps a base.
    assert bases == [
        ["SUCCESS", "main", True],
        ["SUCCESS", "release%2F1", False],
        ["SUCCESS", "main", False],
        ["SUCCESS", "/folder/job", True],
        ["SUCCESS", None, True],
        ["SUCCESS", None, False],
    ]
    assert (pinned["stage"][0], pinned["pins"]) == ("Versions", [None, *["a==1 b==2"] * 3])

    assert (pull_request["result"], len(pull_request["sh"])) == ("SUCCESS", 3)
    assert f"--matrix-job={shlex.quote(hostile.name)} " in pull_request["sh"][0]

    assert nightly["result"] == "SUCCESS", nightly["log"]
    shards = [f"{hostile.name} 1/2", f"{hostile.name} 2/2", f"{hostile.twin} 1/1"]
    assert nightly["stage"] == ["Test", *shards, "Merge"]
    assert set(nightly["label"]) == {r'linux && "a \"b\" && c"'}
    assert (nightly["image"][0], nightly["args"][0]) == ("python:3.11", "-e A='$B'")
    assert nightly["timeout"] == [240, 60, 60, 60, 60]
    assert len({each.lower() for each in nightly["junit"]}) == len(nightly["junit"]) == 3
    assert nightly["log"].count("/2, seed 41") == 2
    assert "full mode" in nightly["log"]
    assert hostile.seen() == [hostile.text, f"{hostile.name}\n", "s3cret"]

    assert dropped["result"] == "FAILURE"
    assert "is missing shard 1/2" in dropped["log"]

    # The workspace still held the results of the builds before.
    assert (broken["result"], len(broken["sh"]), broken["junit"]) == ("FAILURE", 4, [])
    assert f"the job {hostile.twin} has no results" in broken["log"]
