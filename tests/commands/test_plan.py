"""What `opmatrix plan` says about single cases, and that it agrees with pytest."""

import json
import platform

import pytest

from workspace import table

KERNELS = """
import numpy, opmatrix

def relu(params, data):
    return numpy.maximum(data, 0)

opmatrix.kernel("relu", target="good", supports=lambda params: params.shape != (18,))(relu)
opmatrix.kernel("relu", target="other")(relu)
"""
MATRIX = """
targets: [good, good -mtriple=ARCH-linux-gnu, other -mtriple=FOREIGN-linux-gnu, other -mtriple=riscv64-linux]
suites:
  - {op: relu, name: Tails, axes: {shape: [17, 18, 19, 21]}}
  - {op: relu, axes: {shape: [32, 64]}}
exclude:
  - {shape: 21, target: good, reason: "[red]slow"}
  - {shape: 32, arch: ARCH, reason: not here}
"""
JOBS = """
jobs:
  own: {host: OWN, matrices: [m], runner: {github: a}}
  abroad: {host: ABROAD, matrices: [m], runner: {github: b}}
"""
X86 = platform.machine() == "x86_64"
ARCH, FOREIGN = ("x86_64", "aarch64") if X86 else ("aarch64", "x86_64")
TWIN, ABROAD = f"good-{ARCH}-linux-gnu", f"other-{FOREIGN}-linux-gnu"


@pytest.fixture
def project(workspace):
    own, abroad = ("x86-avx2", "aarch64") if X86 else ("aarch64", "x86-avx2")
    workspace.write("ops/mine.py", KERNELS)
    workspace.write("matrices/m.yaml", MATRIX.replace("ARCH", ARCH).replace("FOREIGN", FOREIGN))
    workspace.write("ci/jobs.yaml", JOBS.replace("OWN", own).replace("ABROAD", abroad))
    return workspace


def case(size, target="good"):
    return f"matrices/m.yaml::relu-{size}-fp32-{target}"


def planned(project, *arguments):
    status, out, err = project.command("plan", "--json", *arguments)
    assert status == 0, err
    document = json.loads(out)
    assert [json.loads(each.removesuffix(",")) for each in out.splitlines()[1:-1]] == document["cases"]
    return document


@pytest.mark.parametrize(
    "arguments",
    [
        # A suite's name in other letters, the matrix's node, a marker, and a filter that drops a stand-in.
        ["matrices", "-k", "TAILS and m.yaml and not matrices and (skip or linux)"],
        [case(64, TWIN), case(19), "--matrix-mode=fast", "-k", "not 17"],
    ],
)
def test_node_ids_and_keywords_select_what_pytest_does(project, arguments):
    collected = [each for each in project.run("--collect-only", "-q", *arguments).outlines if "::" in each]
    cases = planned(project, *arguments)["cases"]
    assert [it["id"] for it in cases if it["status"] not in {"duplicate", "unavailable"}] == collected
    assert any(each.endswith(TWIN) for each in collected)


def test_each_case_that_does_not_run_has_its_reason(project):
    document = planned(project, "--job=own", "--fast", "--shard=1/2", "-vv")
    reasons = {each["id"]: (each["status"], each["reason"]) for each in document["left_out"]}
    assert len(reasons) + len(document["cases"]) == 6 * 4
    assert reasons[case(19)] == ("full only", "fast mode leaves it out")
    assert reasons[case(21)] == ("excluded", "matrices/m.yaml:6 excludes it: [red]slow")
    assert reasons[case(32)] == ("excluded", "matrices/m.yaml:7 excludes it: not here")
    assert reasons[case(17, ABROAD)] == reasons[case(19, ABROAD)] == ("other job", "the job abroad has it")
    assert reasons[case(17, "other-riscv64-linux-gnu")][0] == "no job"
    assert {reasons.get(case(size)) for size in (17, 18)} == {None, ("other shard", "shard 2/2 has it")}


def test_a_named_case_is_explained_even_if_pytest_would_refuse_it(project):
    status, out, _ = project.command("plan", "--fast", case(19), case(17, TWIN), case(21), case(18))
    assert (status, "\x1b" in out) == (0, False)
    pytest.LineMatcher(out.splitlines()).fnmatch_lines(
        [
            f"run          {case(19)}",
            "             if no case is named: fast mode leaves it out",
            f"run          {case(17, TWIN)}",
            f"             if no case is named: it is the same code as {case(17)}",
            f"unsupported  {case(18)}",
            "             the kernel's supports= declines the workload",
            f"excluded     {case(21)}",
        ],
        consecutive=True,
    )
    assert "matrices/m.yaml:6 excludes the case relu-21-fp32-good: [red]slow" in project.refusal(case(21))
    status, _, err = project.command("plan", case(17, "god"))
    assert (status, "did you mean 'relu-17-fp32-good'?" in err) == (4, True)


def test_the_estimate_scales_the_model_by_the_measured_cases(project, monkeypatch):
    times = {"": {case(17): 3000, case(17, TWIN): 0}, "own": {case(19): 99_000}}
    project.write("ci/durations.json", json.dumps({"version": 1, "milliseconds": times}))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = project.command("plan", "--matrix=m", "-k", "good and (17 or 19 or 21)")[1]
    said = "estimated time: 9 s on one core plus start-up, from ci/durations.json for 1 case"
    said += " and the cost model for 2\n"
    assert out.endswith(said)
    assert f"\x1b[32mrun\x1b[0m          {case(17)}\n" in out
    assert "excludes it: [red]slow\n" in out


def test_the_count_of_what_full_mode_adds_leaves_out_what_this_host_excludes(project):
    with (project.path / "matrices/m.yaml").open("a") as file:
        file.write("  - {arch: riscv64, reason: three of its six cases are beyond fast mode}\n")
    assert "full mode has 6 more cases\n" in project.command("plan", "--matrix=m", "--fast")[1]
    said = "full mode has 9 more cases in these matrices, before they are divided among the jobs\n"
    assert said in project.command("plan", "--job=own", "--fast")[1]


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["--matrix=m", "--color=yes"], "full mode has 9 more cases"),
        (
            ["--matrix=m", "--matrix-target=other", "-n1", "-k", "tails", f"--deselect={case(18, '')}"],
            "full mode has 2 more cases",
        ),
        (
            ["--matrix-job=own", "--matrix-shard=1/2", "-k", "relu"],
            "full mode has 3 more cases over all 2 shards",
        ),
    ],
)
def test_a_fast_run_counts_what_full_mode_adds(project, arguments, line):
    result = project.run("--fast", "--matrix-conditions=none", *arguments)
    assert line in result.outlines
    if "--color=yes" in arguments:
        assert any(each.startswith("good ") and "\x1b[2m0\x1b[0m" in each for each in result.outlines)
        said = [each for each in result.outlines if "declines the workload" in each]
        assert [each.partition(": ")[0] for each in said] == [f"good, good -mtriple={ARCH}-linux-gnu"]
    else:
        assert table(result)
