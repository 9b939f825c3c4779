"""Large cases through pytest, at the least size that is checked in tiles. `test_folding` has the oracle."""

import json
from dataclasses import replace

import numpy as np
import pytest

from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project
from opmatrix.commands.shrink import case as shrinking
from opmatrix.matrix.files import find_matrices
from opmatrix.planning.client import make_plan
from opmatrix.planning.cost import patience
from opmatrix.planning.request import Request
from opmatrix.plugin import execute
from opmatrix.running import runner
from workspace import results, table

SIZE = 2**24 + 7
LARGE = f"relu-{SIZE}-bf16-mine"
KERNEL = """
import os, time
import numpy as np
import opmatrix

@opmatrix.kernel("relu", target="mine")
def relu(params, data):
    if data.size < 100:
        shared = [f"/proc/self/fd/{each}" for each in os.listdir("/proc/self/fd")]
        held = max(os.stat(it).st_blocks for it in shared if "memfd:opmatrix" in os.path.realpath(it)) * 512
        open("small", "w").write(f"{os.getpid()} {held}")
    else:
        open("large", "w").write(str(os.getpid()))
    bits = data.reshape(-1).view(np.uint16)
    out = bits * (bits - np.uint16(0x8000) > 0x7F80)  # 0 for the bits from -0 to -inf
    FAULT
    return out.view(data.dtype).reshape(data.shape)
"""


def project_in(workspace):
    return Project(workspace.path, workspace.path / "matrices", workspace.path / "ops", ())


def declare(workspace, shapes, fault="pass"):
    workspace.write("ops/mine.py", KERNEL.replace("FAULT", fault))
    suite = f"{{op: relu, axes: {{dtype: [bf16], shape: {shapes}}}}}"
    workspace.write("matrices/m.yaml", f"targets: [mine]\nsuites: [{suite}]")


def test_a_large_failure_is_placed_reported_saved_and_triaged(workspace):
    declare(workspace, [SIZE, 7], "out[2**24 :] = out[: max(0, out.size - 2**24)]")
    options = "--matrix=m", "--matrix-results=r.jsonl"
    result = workspace.run(*options, "--junitxml=j.xml", "--matrix-save=saved")
    how = "every output was judged, in blocks of up to 524309 whose inputs repeat"
    assert table(result) == {"mine": {"passed": 1, "failed": 1}}
    result.stdout.fnmatch_lines(
        [f"*where: axis 0: 1677721* of {SIZE}", f"checked    {how}", f"large: {LARGE}: {how}"]
    )
    assert results(workspace.path / "r.jsonl")[LARGE]["sampled"] == how
    assert f'name="sampled" value="{how}"' in (workspace.path / "j.xml").read_text()
    assert how in workspace.command("report", "r.jsonl", "--html=r.html")[1]
    assert how in (workspace.path / "r.html").read_text()

    # The next case inherits neither the worker nor the pages.
    worker, held = (workspace.path / "small").read_text().split()
    assert worker != (workspace.path / "large").read_text()
    assert int(held) < 2**20

    saved = np.load(workspace.path / "saved" / LARGE / "exact.npz")
    wrong = saved["large_start"] + np.flatnonzero(saved["output"] != saved["reference"])
    assert 2**24 <= wrong.min() <= wrong.max() < SIZE
    (group,) = json.loads(workspace.command("triage", "r.jsonl", "--json")[1])["groups"]
    assert LARGE in json.dumps(group)


def test_a_row_that_is_too_big_is_unavailable_and_the_rest_run(workspace):
    declare(workspace, [7, 2**44])
    result = workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    need = f"relu-{2**44}-bf16 needs about 98,304.9 GiB of memory, and this host has"
    assert (result.ret, table(result)) == (0, {"mine": {"passed": 1, "unavailable": 1}})
    result.stdout.fnmatch_lines([f"mine: unavailable: {need} * GiB"])
    assert need in workspace.command("report", "r.jsonl")[1]
    assert workspace.command("plan", "--matrix=m", "--require=mine")[0] == 1


def test_workers_share_the_memory_and_a_case_with_no_tiles_needs_far_more(workspace):
    suites = [
        "{op: matmul, workloads: {m: 1, k: 4096, n: 128256, dtype: bf16}}",
        "{op: relu, workloads: {shape: 2147483711, dtype: float16}}",
        "{op: softmax, workloads: {shape: 100000000}}",
    ]
    workspace.write("matrices/m.yaml", f"targets: [llvm]\nsuites: [{', '.join(suites)}]")
    place = project_in(workspace)
    request = Request(workspace.path, "--", matrices=("m",), profile="x86-avx2")  # it has 16 GiB
    matmul, relu, softmax = make_plan(place, request).cases
    assert (matmul.status, relu.status) == (Outcome.RUN, Outcome.RUN)
    assert matmul.memory < 3 * matmul.case.workload.nbytes
    assert softmax.reason.endswith(
        "17.9 GiB of memory, and this host has 16.0 GiB; it can't be checked in blocks"
    )
    assert [patience(each.case.workload) for each in (matmul, relu)] == [1, 9]
    assert patience(replace(relu.case.workload, products=2**50)) == 30

    matmul, relu, _ = make_plan(place, replace(request, workers=2)).cases
    assert (matmul.status, relu.status) == (Outcome.RUN, Outcome.UNAVAILABLE)
    assert relu.reason.endswith(
        "12.9 GiB of memory, and each of 2 workers can have 8.0 GiB; use fewer workers"
    )


@pytest.mark.parametrize(("options", "limit"), [([], "0.3"), (["--matrix-timeout=0.2"], "0.2")])
def test_only_the_default_time_limit_grows_with_the_case(workspace, monkeypatch, options, limit):
    monkeypatch.setattr(execute, "DEFAULT_TIMEOUT", 0.1)
    monkeypatch.setattr(runner, "patience", lambda workload: 3)
    declare(workspace, [7], "time.sleep(600)")
    workspace.run("--matrix=m", *options).stdout.fnmatch_lines([f"*timed out*: the limit is {limit} s*"])


def test_shrink_runs_only_a_few_large_variants(workspace, monkeypatch):
    monkeypatch.setattr(shrinking, "is_large", lambda workload: True)
    monkeypatch.setattr(shrinking, "_QUICK_ELEMENTS", 2**6)
    monkeypatch.setattr(shrinking.Shrinker, "_memory_of", lambda _, planned: planned.memory)
    declare(workspace, [4103], "out[4096:] = 0x4321; open('sizes', 'a').write(f'{out.size} ')")
    status, out, _ = workspace.command("shrink", "matrices/m.yaml::relu-4103-bf16-mine")
    assert status == 0
    assert "large variants, to save time and memory" in out
    assert 4103 < sum({int(each) for each in (workspace.path / "sizes").read_text().split()}) < 6 * 4103


def test_all_leaves_out_only_the_bundled_matrix_named_large(workspace):
    def matrices(name):
        return [each.stem for each in find_matrices(name, project_in(workspace), workspace.path)]

    assert matrices("large") == ["large"]
    assert "large" not in matrices("all")
    workspace.matrix(name="large")
    assert "large" in matrices("all")


def test_every_bundled_large_case_fits_a_host_of_16_gb(workspace):
    request = Request(workspace.path, "--", matrices=("large",), profile="x86-avx2")
    cases = [
        each for each in make_plan(project_in(workspace), request).cases if each.resolved.unavailable == ""
    ]
    assert {each.status for each in cases} == {Outcome.RUN}
    assert max(each.memory for each in cases) < 15 * 10**9
