"""What `opmatrix report --base` says about the runs around the cases."""

import io

import pytest

from opmatrix import commands
from written_runs import case, write_run

TESTED = {"date": "2030-01-01T00:00:00+00:00", "commit": "a" * 40, "files": {"ops/k.py": "1", "m.yaml": "1"}}
HOST = {"cpu": "EPYC", "llvm_cpu": "znver3", "features": ["avx2"], "cores": 2, "gpus": []}
USUAL = {"opmatrix": "1.0", "python": "3.11.2", "compilers": {"tvm": "0.26"}, "tested": TESTED, "host": HOST}


def run(job="x86", cases=None, **header):
    return {"job": job, "cases": [case("a")] if cases is None else cases} | USUAL | header


def loading(name="a", target="llvm", **libraries):
    return case(name, target=target, libraries=libraries)


@pytest.fixture
def compared(tmp_path, capsys):
    """Returns the lines under each heading of the terminal's report, for runs given as `run` makes them."""

    def compared(base, runs):
        for folder, files in {"base": base, "now": runs}.items():
            for number, each in enumerate(files):
                write_run(tmp_path / folder / f"{number}.jsonl", **each)
        commands.main(["report", f"{tmp_path}/now", f"--base={tmp_path}/base", f"--markdown={tmp_path}/s.md"])
        sections = {}
        for line in capsys.readouterr().out.partition("newly failing")[2].splitlines():
            title, _, rest = line.partition(":")
            if not line.startswith(" "):
                section = sections.setdefault(title or "newly failing", [])
            section += filter(None, [(line if line.startswith(" ") else rest).strip()])
        return sections

    return compared


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {}, ["nothing else changed"]),
        ({}, {"compilers": {"tvm": "0.27"}}, ["tvm changed from 0.26 to 0.27"]),
        (
            {},
            {"seed": 4, "python": "3.12.0"},
            ["the seed changed from 0 to 4", "Python changed from 3.11.2 to 3.12.0"],
        ),
        (
            {},
            {"tested": TESTED | {"commit": "b" * 40, "files": {"ops/k.py": "2", "m.yaml": "1"}}},
            [f"the commit changed from {'a' * 12} to {'b' * 12}", "these files changed: ops/k.py"],
        ),
        (
            {},
            {"host": HOST | {"llvm_cpu": "znver4", "features": ["avx2", "avx512f"]}},
            ["LLVM's name for the CPU changed from znver3 to znver4", "the CPU has new features: avx512f"],
        ),
        (
            {},
            {"host": HOST | {"gpus": [{"kind": "cuda", "name": "L4"}]}},
            ["the GPU changed from none to L4"],
        ),
        (
            {"tested": {}, "python": "", "host": {}},
            {},
            [
                "nothing else that both runs recorded has changed",
                "not recorded in the base: the commit, the uncommitted diff, Python, the CPU, "
                "the number of cores, the GPU, the project's files",
            ],
        ),
        ({"cases": [loading(mkl="1")]}, {"cases": [loading(mkl="2")]}, ["mkl changed from 1 to 2"]),
        (
            {"cases": [loading(mkl="1")]},
            {},
            [
                "nothing else that both runs recorded has changed",
                "not compared, since only one run loaded them: mkl",
            ],
        ),
        (
            {"cases": [loading(mkl="1"), loading("b", "old", mkl="0")]},
            {"cases": [loading(mkl="1")]},
            ["nothing else changed"],
        ),
        (
            {"cases": [loading(mkl="1")], "host": HOST | {"libraries": {"mkl": "1.0", "torch": "1"}}},
            {"host": HOST | {"libraries": {"mkl": "2.0", "torch": "2"}}},
            ["the installed mkl changed from 1.0 to 2.0"],
        ),
        (
            {"packages": {"fork": "1 (aa)", "six": "1 (aa)"}},
            {"packages": {"fork": "1 (bb)", "six": "2 (bb)"}},
            [
                "the package fork has the same version, but its files differ",
                "the package six changed from 1 to 2",
            ],
        ),
        (
            {},
            {"cases": [case("a", emulated=True, emulator="qemu", resolved="llvm -mcpu=x")]},
            [
                "what llvm resolves to changed from llvm to llvm -mcpu=x",
                "the emulator of llvm changed from none to qemu",
            ],
        ),
    ],
)
def test_what_else_changed(compared, before, after, expected):
    assert compared([run(**before)], [run(**after)])["what else changed"] == [f"x86: {it}" for it in expected]


def test_jobs_are_compared_by_name_and_what_all_share_is_said_once(compared, tmp_path):
    shards = [run(shard="1/2", seed=1), run(shard="2/2", seed=1, cases=[], host=HOST | {"cpu": "Xeon"})]
    assert compared([run(), run("arm")], [*shards, run("arm", seed=1), run("gpu")])["what else changed"] == [
        "the jobs in both runs: the seed changed from 0 to 1",
        "arm: nothing else changed",
        "x86: the CPU changed from EPYC to EPYC and Xeon",
        "gpu: the base has no results to compare this with",
    ]
    assert "### What else changed\n\n- the jobs in both runs: the seed" in (tmp_path / "s.md").read_text()


def test_a_new_failure_says_what_differed_for_its_case(compared):
    old = case("a", implementation="jit", checks=["exact"])
    findings = [{"check": "special", "summary": "wrong"}]
    new = case("a", "failed", implementation="gemm", checks=["exact", "special"], findings=findings)
    assert compared([run(cases=[old])], [run(cases=[new])])["newly failing"][1] == (
        "a (x86): passed before; its implementation changed from jit to gemm; the base didn't check special"
    )


@pytest.mark.parametrize("digest", ["1", "2"])
def test_a_pull_request_loses_only_what_it_was_meant_to_run(compared, digest):
    origin = {"jobs": ["x86", "big"], "line_ups": [{"x86": "fast"}, {"x86": "full", "big": "full"}]}
    nightly = [
        *(case(f"m.yaml::{each}") for each in range(100)),
        *(case(f"m.yaml::half-{each}", dtype="float16") for each in range(30)),
        *(case(f"m.yaml::drawn-{each}", explored=True) for each in range(7)),
    ]
    base = [run(cases=nightly, mode="full"), run("big", [case("huge")], mode="full")]
    fast = [case("m.yaml::0"), case("m.yaml::1", "unsupported", reason="declined")]
    found = compared(base, [run(cases=fast, origin=origin, tested=TESTED | {"files": {"m.yaml": digest}})])
    assert found["no longer run"] == [
        "31 cases",
        "m.yaml::1 (x86): unsupported: declined",
        "m.yaml::half-0 and 29 more cases of llvm (x86): absent from the results",
    ]
    caveat = "; m.yaml changed, so some of them may have been removed" * (digest == "2")
    assert found["not compared"] == [
        "1 case of the base: this kind of run skips the job big",
        f"98 cases of the base: it ran in full mode, and this run in fast mode{caveat}",
        "7 cases of the base: it explored workloads that this run didn't draw",
    ]


def test_a_report_escapes_what_its_terminal_cannot_encode(tmp_path, monkeypatch):
    write_run(tmp_path / "r.jsonl", **run(job="größe"))
    monkeypatch.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert commands.main(["report", f"{tmp_path}/r.jsonl"]) == 0
    assert rb"gr\xf6\xdfe" in out.buffer.getvalue()


def test_a_case_that_left_fast_mode_is_not_said_to_be_removed(compared):
    assert compared([run(cases=[case("a"), case("b")])], [run()])["no longer run"][1] == (
        "b (x86): absent from the results, either removed or no longer chosen by fast mode"
    )


def test_a_case_that_became_a_known_failure_is_listed(compared):
    sections = compared([run()], [run(cases=[case("a", outcome="known_failure")])])
    assert sections["newly known failures"][0] == "1 case"
    assert sections["newly known failures"][1].endswith("a (x86): passed before")
    assert "newly known failures" not in compared([run()], [run()])


def test_a_verdict_with_no_failed_case_points_to_the_problems(tmp_path, capsys):
    write_run(tmp_path / "1.jsonl", **run())
    assert commands.main(["report", str(tmp_path), "--job=arm"]) == 1
    assert capsys.readouterr().out.endswith("FAILED: 1 passed, but the results have 1 problem\n")
