import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opmatrix.backends.tvm.description import Tvm
from opmatrix.base.project import bundled
from opmatrix.planning.cost import milliseconds
from opmatrix.planning.shard import cut, weigh
from workspace import expand_file, table


@pytest.fixture(scope="module")
def cases():
    return expand_file(bundled("matrices") / "conv2d.yaml")[0].cases


def cost_of(case):
    return Tvm().cost(case.declared.target)


@given(st.randoms(), st.integers(1, 9))
def test_the_cut_is_even_and_does_not_depend_on_order(cases, random, count):
    start = random.randrange(len(cases) - 200)
    some = list(cases[start : start + 200])
    shards = cut(some, weigh(some, {}, cost_of), count)
    assert cut(some[::-1], weigh(some[::-1], {}, cost_of), count) == shards
    loads, workloads = Counter(), Counter()
    for case in some:
        loads[shards[case.workload.id]] += milliseconds(case.workload, cost_of(case))
        workloads[case.workload.id] += milliseconds(case.workload, cost_of(case))
    assert loads.keys() == set(range(1, count + 1))
    assert max(loads.values()) - min(loads.values()) <= max(workloads.values())


def test_shards_cut_on_different_hosts_partition_the_cases(workspace, monkeypatch):
    suite = "axes: {size: [5, 6, 7, 8, 9, 30, 60]}"
    top = "exclude: {arch: aarch64, target: mkl, size: 60}"
    workspace.matrix(
        "llvm, llvm -device=arm_cpu, cuda, mkl", "{in_channels: 3, out_channels: 5, kernel: 3}", suite, top
    )
    ids = Counter()
    for number, host in enumerate(("x86-avx2", "cuda", "x86-amx"), 1):
        monkeypatch.setenv("PYTHONHASHSEED", str(number))
        shard = workspace.plan("--matrix=m", f"--shard={number}/3", f"--host={host}")
        assert set(Counter(str(each["params"]) for each in shard).values()) == {4}
        ids.update(each["id"] for each in shard)
        if number == 2:
            on_arm = workspace.plan("--matrix=m", "--shard=2/3", "--host=aarch64")
            assert {str(each["params"]) for each in on_arm} == {str(each["params"]) for each in shard}
    assert (len(ids), set(ids.values())) == (28, {1})


def test_a_shard_with_nothing_to_execute_passes_and_a_filter_that_empties_one_does_not(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='picky', supports=lambda p: p.size[0] > 5)(right)")
    workspace.matrix("good", "{in_channels: 3, out_channels: 5, kernel: 3}", "axes: {size: [5, 200]}")
    options = "--matrix=m", "--matrix-target=picky"
    declined = workspace.run(*options, "--matrix-shard=2/3")
    assert (declined.ret, table(declined)) == (0, {"picky": {"unsupported": 1}})
    declined.assert_outcomes(skipped=1, deselected=1)
    empty = workspace.run(*options, "--matrix-shard=3/3", "--matrix-require=picky")
    assert empty.ret == 0
    empty.stdout.fnmatch_lines(
        ["*full mode, shard 3/3*", "deselected 2 cases that other shards have", "this shard is empty"]
    )
    assert workspace.run(*options, "--matrix-shard=1/3", "-k", "nothing").ret == 4
    assert workspace.run("--matrix=m", "--matrix-target=metal", "--matrix-shard=1/3").ret == 1


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b", ""])
def test_a_bad_shard_is_refused(workspace, text):
    assert "expected K/N with K from 1 to N" in workspace.refusal("--matrix=m", f"--matrix-shard={text}")


def test_a_durations_file_moves_the_cut_and_the_fingerprint(workspace):
    workspace.matrix("llvm", "{in_channels: 3, out_channels: 5, kernel: 3}", "axes: {size: [5, 6, 7, 8]}")

    def first_shard():
        plan = json.loads(workspace.command("plan", "--matrix=m", "--shard=1/2", "--json")[1])
        return [each["params"]["size"][0] for each in plan["cases"]], plan["fingerprint"]

    estimated, fingerprint = first_shard()
    times = {
        f"matrices/m.yaml::conv2d-c3-{n}x{n}-o5-k3-fp32-llvm": ms for n, ms in ((5, 10), (6, 900), (7, 20))
    }
    workspace.write("ci/durations.json", json.dumps({"version": 1, "milliseconds": {"": times}}))
    measured, changed = first_shard()
    assert (len(estimated), measured, changed == fingerprint) == (2, [6], False)


def test_a_shard_that_this_host_cannot_run_passes_if_it_can_run_another(workspace):
    suites = (
        "[{op: relu, targets: metal, workloads: {shape: 5}}, {op: exp, targets: llvm, workloads: {shape: 5}}]"
    )
    workspace.write("matrices/m.yaml", f"suites: {suites}")
    result = workspace.run("--matrix=m", "--matrix-shard=2/2")
    assert (result.ret, table(result)) == (0, {"metal": {"unavailable": 1}})
