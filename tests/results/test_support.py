"""The support table that `opmatrix report --support` writes."""

import html
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from opmatrix import commands
from written_runs import HOSTILE, case, write_run

QEMU = {"emulated": True, "emulator": "qemu"}


@pytest.fixture
def support(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def support(*runs):
        for number, (job, cases, header) in enumerate(runs):
            write_run(tmp_path / f"r/{number}.jsonl", job, cases, **header)
        commands.main(["report", "r", "--support=s.md"])
        return Path("s.md").read_text()

    return support


def cells(text):
    """Returns each cell with a mark, by its dtype, operator, target and platform."""
    found = {}
    for line in text.partition("\n## Numerics")[0].partition("\n## Targets")[0].splitlines():
        row = line.removeprefix("| ").removesuffix(" |").split(" | ")
        if line.startswith("## "):
            dtype, titles = line[3:], None
        elif row[0] == "operator":
            titles = [re.fullmatch("(.*)<br><sub>(.*)</sub>", each).groups() for each in row[1:]]
        elif line.startswith("|") and "## " in text.partition(line)[0] and row[0] != "---":
            found |= {(dtype, row[0], *key): it for key, it in zip(titles, row[1:], strict=True) if it}
    return found


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["passed", "passed"], "✓ 2"),
        (["passed", "unsupported"], "◐ 1/2"),
        (["unsupported"], "\N{EN DASH}"),
        (["unsupported", "unavailable"], "∅\N{EN DASH}"),
        (["passed", "unavailable"], "∅ 1/2"),
        (["compiled"], "C"),
        (["passed", "known_failure", "unsupported"], "K◐ 1/3"),
        ([("known_failure", {"executed": False})], "U 0/1"),
        ([("passed", QEMU)], "≈ 1"),
        ([("passed", QEMU), "passed"], "≈ 2"),
        ([("known_failure", QEMU)], "K≈ 0/1"),
        (["passed", "failed"], "**✗ 1/2**"),
        (["passed", "not_run"], "**? 1/2**"),
        ([("duplicate", {"duplicate_of": "gone"})], "**?**"),
    ],
)
def test_a_cell_has_every_mark_that_applies(support, outcomes, expected):
    pairs = (each if isinstance(each, tuple) else (each, {}) for each in outcomes)
    cases = [case(f"c{number}", outcome, **fields) for number, (outcome, fields) in enumerate(pairs)]
    assert list(cells(support(("x86", cases, {}))).values()) == [expected]


def test_duplicates_numerics_and_known_failures_count_through_the_case_that_ran(support):
    declared = {"allows": {"ulps": 9, "subnormals": "flush"}, "used": ["ulps"], "reason": "why", "where": "m"}
    ran = case("a", "known_failure", reason="exact: a bug; random: a bug", numerics=[declared])
    twins = [case(f"{it}2", "duplicate", target=it, duplicate_of="a") for it in ("llvm", "twin")]
    text = support(("x86", [ran, *twins], {}))
    assert cells(text) == {
        ("float32", "conv2d", it, "x86_64"): "K<sup>1</sup> 0/1" for it in ("llvm", "twin")
    }
    assert (
        "## Numerics\n\n1. ulps: 9 (why)\n\n## Known failures\n\n- a bug (seen in conv2d; on llvm, twin)\n\n"
        in text
    )
    assert "| twin | x86_64 | twin (the same code as llvm) |" in text


def test_jobs_share_a_column_only_for_the_same_code_on_the_same_platform(support):
    text = support(
        ("arm", [case("a", "failed")], {}),
        ("one", [case("a"), case("d", target="dnnl", resolved="dnnl -isa=avx2")], {}),
        ("two", [case("b"), case("e", target="dnnl", resolved="dnnl -isa=amx")], {"mode": "full"}),
    )
    assert {key[2:]: cell for key, cell in cells(text).items()} == {
        ("dnnl", "x86_64 (one)"): "✓ 1",
        ("dnnl", "x86_64 (two)"): "✓ 1",
        ("llvm", "aarch64"): "**✗ 0/1**",
        ("llvm", "x86_64"): "✓ 2",
    }
    assert "- Mode of arm, one: fast (a sample of the cases), seed 0.\n- Mode of two: full, seed 0." in text


def test_it_says_what_was_tested_and_only_then_that_it_is_incomplete(support):
    tested = {"date": "2030-01-02T03:04:00+00:00", "commit": "a" * 40}
    origin = {"jobs": ["x86", "big"], "line_ups": [{"x86": "fast"}]}
    header = {"opmatrix": "1.0", "tested": tested, "origin": origin}
    text = support(("x86", [case("a", "failed", libraries={"tvm": "0.27"})], header))
    assert "- opmatrix 1.0 tested commit aaaaaaaaaaaa on 2030-01-02 03:04 UTC." in text
    assert ("| tvm 0.27 |" in text, "incomplete" in text, "- the job big: it has no" in text) == (
        True,
        False,
        True,
    )

    text = support(("x86", [case("a")], header | {"shard": "1/2", "origin": origin | {"line_ups": []}}))
    assert "belong together:**\n\n- x86 is missing shard 2/2\n- the job big has no results\n" in text
    assert cells(text) == {("float32", "conv2d", "llvm", "x86_64, incomplete"): "✓ 1"}


def test_a_run_of_node_ids_is_not_passed_off_as_its_whole_matrices(support):
    def warns(date, whole):
        header = {"tested": {"date": date}, "origin": {"matrices": {"m": "1"}, "whole_matrices": whole}}
        return "- On x86, node ids or a bundle chose the cases" in support(("x86", [case("a")], header))

    date = "2030-01-01T00:00:00+00:00"
    assert [warns(date, whole=False), warns(date, whole=True), warns("", whole=False)] == [True, False, False]


def test_many_targets_are_cut_into_narrow_tables_that_lose_no_cell(support):
    cases = [case(f"{op}-{it}", op=f"op{op}", target=f"t{it}") for op in range(33) for it in range(15)]
    text = support(("x86", cases, {}))
    assert len(cells(text)) == 33 * 15
    assert [line.count("<br>") for line in text.splitlines() if "<br>" in line] == [8, 7]


@pytest.mark.parametrize(
    "text", [HOSTILE.replace("\u2028", ""), r"1. *a* _b_ ~~c~~ $d$ [e](f) `g` h\|i", "- # a"]
)
def test_users_text_stays_text(support, text):
    numerics = [{"allows": {"ulps": 1}, "used": ["ulps"], "reason": text, "where": text}]
    fields = {"op": text, "target": text, "dtype": text, "reason": text, "numerics": numerics}
    written = support((text, [case(text, "known_failure", **fields)], {"shard": "1/2"}))
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(written)
    page = page.replace("<br>-", " -")
    shown = text.replace("\udc80", r"\udc80").replace("\0", r"\x00")
    # The job (2), the dtype, the target, the operator, the numerics, the bug (3) and the targets (2).
    assert html.unescape(page).count(shown) == 11
    assert not re.search(r"<(img|script|em|s|code)\b", page)
    assert "{{" not in written  # Jekyll would evaluate it
