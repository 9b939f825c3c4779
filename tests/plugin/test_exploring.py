"""`--matrix-explore` and `--matrix-seed=random`, as a user runs them."""

import json
import re

import pytest

from workspace import ROW, repeat_arguments, results, table


def ids(cases):
    return {each["id"] for each in cases}


def test_a_random_seed_is_one_number_and_every_way_to_repeat_has_it(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='bad')(lambda p, *a: right(p, *a) + 1)")
    workspace.matrix("bad")
    options = "--matrix=m", "--matrix-explore=1", "--matrix-seed=random"
    first = workspace.run(*options, "-q", "-n1", "-k", "explored", "--matrix-results=1.jsonl")
    seed = int(re.search(r"opmatrix: seed (\d+)", str(first.stdout))[1])
    assert json.loads((workspace.path / "1.jsonl").read_text().splitlines()[0])["seed"] == seed
    first.stdout.fnmatch_lines(["hint *generated this workload*", "*decline it with supports=*"])
    case, *rest = repeat = repeat_arguments(first)
    assert {f"--matrix-seed={seed}", "--matrix-explore=1"} < set(rest)
    for again in (["--lf"], [*options, "--lf"]):
        assert [it for it in workspace.run(*again, "--collect-only", "-q").outlines if "::" in it] == [case]

    workspace.kernels("opmatrix.kernel('conv2d', target='bad')(right)")
    status, out, err = workspace.command("shrink", *repeat)
    assert (status, f"the case passes with seed {seed}" in out + err) == (1, True)


def test_an_explored_case_takes_a_known_failure_and_never_makes_it_stale(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='bad')(lambda p, *a: (1 / p.bias, right(p, *a))[1])")
    workspace.matrix("bad", top="known_failures: {where: {target: bad}, check: error, reason: no bias}")
    result = workspace.run("--matrix=m", "--fast", "--matrix-explore=4", "-k", "explored")
    assert (result.ret, table(result)["bad"].keys()) == (0, {"passed", "unchecked"})


def test_the_matrices_of_a_run_share_the_count_and_shards_divide_it(workspace):
    workspace.kernels()
    rows = ", ".join(ROW.replace("5", str(channels)) for channels in (5, 6, 7))
    for name in "mn":
        workspace.matrix("good", rows, name=name)
    both = ids(workspace.plan("--matrix=m", "--matrix=n", "--fast", "--explore=7", "--seed=3"))
    options = "--matrix=n", "--matrix-explore=7", "--matrix-seed=3", "--host=aarch64"
    one, two = (ids(workspace.plan(*options, f"--shard={number}/2")) for number in (1, 2))
    assert (len(both), len(one) + len(two), len(one | two)) == (2 + 7, 3 + 7, 3 + 7)
    assert len(both & (one | two)) == 1 + 3


def test_jobs_with_one_seed_merge_and_those_with_two_do_not(workspace):
    workspace.kernels()
    workspace.matrix("good")
    workspace.matrix("good", name="n")
    workspace.write("ci/here.json", workspace.command("host", "--json")[1])
    job = "host: ci/here.json, runner: any"
    workspace.write("ci/jobs.yaml", f"jobs: {{a: {{{job}, matrices: m}}, b: {{{job}, matrices: [m, n]}}}}")

    def run(job):
        options = f"--matrix-job={job}", "--matrix-seed=7"
        assert workspace.run(*options, "--matrix-explore=4", f"--matrix-results=r/{job}.jsonl").ret == 0

    run("a")
    run("b")
    assert workspace.command("report", "r")[0] == 0
    assert sum(len(results(each)) for each in (workspace.path / "r").iterdir()) == 2 + 4
    other = workspace.path / "r/b.jsonl"
    other.write_text(other.read_text().replace('"seed": 7', '"seed": 8'))
    status, out, err = workspace.command("report", "r")
    assert (status, "they explore other workloads" in out + err) == (1, True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--matrix-explore=-1", "expected a whole number from 0 to 100000"),
        ("--matrix-explore=100001", "expected a whole number from 0 to 100000"),
        ("--matrix-seed=any", "expected a whole number or random"),
        ("--matrix-explore=1 --matrix-seed=Random --matrix-shard=1/2", "give all shards one number"),
        ("--matrix-explore=1 --matrix-bundle=b.zip", "give --explore to 'opmatrix bundle'"),
    ],
)
def test_bad_options(workspace, options, expected):
    assert expected in workspace.refusal("--matrix=conv2d", *options.split())
