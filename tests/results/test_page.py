"""The HTML report, in one headless Chromium."""

import json
import os
import shutil
from dataclasses import asdict

import numpy as np
import pytest

from equipment import need
from opmatrix import commands
from opmatrix.oracle.projection import picture_of

HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;{{7*7}}\u2028\udc80\0#%+=end"
SHOWN = HOSTILE.replace("\udc80", r"\udc80").replace("\0", r"\x00")
JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"


def case(name, outcome="passed", op="conv2d", target="llvm", dtype="float32", **fields):
    executed = outcome in {"passed", "failed", "known_failure"}
    record = {
        "type": "case",
        "id": name,
        "op": op,
        "params": {"dtype": dtype, "name": name},
        "target": target,
    }
    record |= {"resolved": target, "outcome": outcome, "reason": "", "executed": executed, "emulated": False}
    return record | fields


def failure(name, axes="NCHW", **fields):
    wrong = np.zeros((1, 13, 4, 6), bool)
    wrong[:, 8:] = True
    pictures = {"exact": asdict(picture_of("output", wrong, axes))}
    told = {"failure": f"text of {name}", "repeat": f"pytest '{name}'", "pictures": pictures}
    return case(name, "failed", **told | fields)


def write_run(path, job, cases, unreported=(), seconds=10, **header):
    """With no `seconds` it is cut off."""
    planned = [{"op": it["op"], "target": it["target"], "ids": [it["id"]]} for it in (*cases, *unreported)]
    header |= {"type": "run", "version": 1, "mode": "fast", "seed": 0, "job": job, "fingerprint": job}
    header |= {"host": {"os": "linux", "arch": "aarch64" if job == "arm" else "x86_64"}, "planned": planned}
    end = [{"type": "end", "exit_status": 0, "seconds": seconds}] if seconds else []
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in (header, *cases, *end)))


def report(folder, *options):
    commands.main(["report", str(folder / "results"), f"--html={folder / 'page.html'}", *options])
    return folder / "page.html"


@pytest.fixture(scope="module")
def red(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    first = [
        *(case(f"good-{each}", op="add", dtype="bfloat16" if each < 7 else "float32") for each in range(60)),
        *(failure(f"bad-{each}", target="mine", reason=f"Tail {each % 2}") for each in range(52)),
        case("crash", "failed", reason="SIGSEGV", pictures={}),
        case("old", "failed", reason="from an earlier release"),
        case("neon", "unavailable", target="neon", reason="needs Arm"),
        case("qemu", target="sve", emulated=True),
        case("nan", "known_failure"),
        case("gpu", "compiled", target="cuda"),
        case("twin", "duplicate", op="add", target="haswell", duplicate_of="good-0"),
        case("declined", "unsupported", target="cuda"),
    ]
    write_run(folder / "results/1.jsonl", "x86", first, shard="1/3", seconds=40)
    write_run(folder / "results/3.jsonl", "x86", [], [case("lost")], shard="3/3", seconds=None)
    write_run(folder / "results/arm-1.jsonl", "arm", [failure("neon", target="neon")], seconds=5)
    write_run(folder / "results/arm-2.jsonl", "arm", [case("neon", target="neon")], attempt=2, seconds=20)
    base = [case("crash"), failure("good-0"), case("dropped"), *first[60:112], case("old", "failed")]
    write_run(folder / "base/1.jsonl", "x86", base)
    return report(folder, "--base", str(folder / "base"))


@pytest.fixture(scope="module")
def browser(host):
    need(host, "chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(tab):
    """Any error, refusal by the page's policy, dialog or further request fails the test."""
    events, opened = [], []

    def visit(path, filters=""):
        opened.append(path.as_uri())
        tab.goto("about:blank")
        tab.goto(path.as_uri() + filters)
        tab.wait_for_selector("#scripted")
        return tab

    def note(event):
        events.append(event)

    for kind in (kinds := ("console", "pageerror", "dialog", "request")):
        tab.on(kind, note)
    yield visit
    for kind in kinds:
        tab.remove_listener(kind, note)
    assert {getattr(each, "url", each) for each in events} == set(opened)


def texts(page, selector):
    return [" ".join(each.split()) for each in page.locator(selector).all_text_contents()]


def ids(page):
    return page.locator("#rows summary code").all_text_contents()


def test_the_verdict_the_grid_the_changes_and_the_shards(visit, red):
    page = visit(red)
    assert page.title() == "FAILED: opmatrix report"
    assert texts(page, "#problems li")[0] == "x86 is missing shard 2/3"
    assert texts(page, "#legend .chip") == [
        *("✗ 54 failed", "? 1 missing", "✓ 61 passed", "≈ 1 emulated", "K 1 known", "U 0 unchecked"),
        *("C 1 compiled only", "= 1 duplicate", "∅ 1 unavailable", "/ 1 unsupported"),
    ]
    assert texts(page, "#grid th[scope=col]") == ["all", "conv2d", "add"] * 2
    assert texts(page, "#grid .job") == [
        "arm linux aarch64",
        "x86 linux x86_64 ? no results of shard 2/3",
    ]
    assert texts(page, "#grid tr:has(span:text-is('neon')) td:nth-child(3)") == [
        "✓ 1 passed",
        "∅ 1 unavailable",
    ]
    assert texts(page, "#grid tr:has(span:text-is('llvm')) td")[1:] == [
        "✗ 2 failed ? 1 missing K 1 known",
        "✓ 60 passed",
    ]
    assert texts(page, "#changes li") == [
        "crash (x86): was passed",
        "good-0 (x86): was failed",
        "dropped (x86): absent from the results",
    ]
    assert texts(page, "#shards tbody th") == [
        "x86, shard 2/3",
        f"arm ↻ retry (attempt 2, replaces {red.parent}/results/arm-1.jsonl)",
        "attempt 1, replaced",
        "x86, shard 1/3",
        "x86, shard 3/3 ? cut off",
    ]
    assert texts(page, "#shards .time") == ["20 s", "5 s", "40 s", "≥ 0 s"]
    assert [round(float(it.get_attribute("width")), -1) for it in page.locator(".bar").all()] == [
        120,
        30,
        240,
        0,
    ]


def test_filters_combine_and_the_list_has_a_page_at_a_time(visit, red):
    page = visit(red)
    assert ids(page) == [f"bad-{each}" for each in range(50)]
    page.press("#next", "Enter")
    assert texts(page, "#count") == ["51 to 100 of 122"]
    assert ids(page)[:6] == ["bad-50", "bad-51", "crash", "old", "lost", "neon"]
    for filters, expected in [
        ({"dtype": "bfloat16"}, [f"good-{each}" for each in range(7)]),
        ({"outcome": "emulated"}, ["qemu"]),
        ({"target": "cuda"}, ["gpu", "declined"]),
        ({"op": "add", "outcome": "duplicate"}, ["twin"]),
        ({"job": "arm"}, ["neon"]),
        ({"shard": "x86, shard 3/3"}, ["lost"]),
        ({"change": "newly failing"}, ["crash"]),
        ({"job": "arm", "outcome": "failed"}, []),
    ]:
        for name, value in filters.items():
            page.select_option(f"[name={name}]", value)
        assert ids(page) == expected
        page.press("#clear", "Enter")
    page.fill("[name=text]", "tAIL bad-5")
    assert ids(page) == ["bad-5", "bad-50", "bad-51"]
    page.reload()
    page.wait_for_selector("#scripted")
    assert texts(page, "#count") == ["1 to 3 of 3 that match, among 122"]


def test_a_cell_filters_the_cases_from_the_keyboard(visit, red):
    page = visit(red)
    page.locator("#grid tr:has(span:text-is('neon')) td:nth-child(3) a").last.press("Enter")
    page.wait_for_selector("#list-title:focus")
    assert texts(page, "#rows summary > .chip") == ["∅ unavailable"]
    assert [page.input_value(f"[name={it}]") for it in ("job", "target", "op")] == ["x86", "neon", "conv2d"]
    page.go_back()
    page.wait_for_selector("#count:text-is('1 to 50 of 122')")


def test_each_failure_has_its_own_text_command_and_picture(visit, red):
    page = visit(red, "#text=bad-51")  # beyond the first batch
    assert page.text_content("#rows .text") == "text of bad-51"
    assert texts(page, "#rows .plane:first-of-type .down text") == ["8", "12", "0"]
    whole, wrong = (page.locator(f"#rows .plane .{it}").first.bounding_box() for it in ("none", "all"))
    assert (wrong["y"] - whole["y"], wrong["height"]) == (whole["height"] * 8 / 13, whole["height"] * 5 / 13)
    page.click("#rows .repeat button")
    page.wait_for_selector("button:text-is('Copied')")
    assert page.evaluate("navigator.clipboard.readText()") == "pytest 'bad-51'"

    page = visit(red, "#target=llvm&outcome=failed")
    page.press("#expand", "Enter")
    page.wait_for_selector("#rows details:last-child .failure")
    assert (
        texts(page, "#rows .pictureless")
        == ["No picture: no wrong elements were recorded for this failure."] * 2
    )


def test_users_text_stays_text(visit, tmp_path):
    fields = {"op": HOSTILE, "target": HOSTILE, "dtype": HOSTILE, "reason": HOSTILE, "axes": "<b>\udc80"}
    file = tmp_path / "results" / os.fsdecode(b"<img src=x>\"'<!--.jsonl")
    write_run(file, HOSTILE, [failure(HOSTILE, **fields), case("other")])
    write_run(tmp_path / "base/1.jsonl", HOSTILE, [case(HOSTILE), case(f"{HOSTILE}2")])
    page = visit(report(tmp_path, "--base", str(tmp_path / "base")))
    page.click("#grid td.alarm a >> nth=1")
    page.wait_for_selector("#list-title:focus")
    assert ids(page) == [SHOWN]
    assert page.text_content("#rows .repeat pre") == f"pytest '{SHOWN}'"
    for selector in "#grid th[scope=row]", "#grid .job a", "#rows .reason", "#changes code", "#shards th a":
        assert page.text_content(selector) == SHOWN
    assert page.text_content("#shards code") == str(file)
    assert [page.input_value(f"[name={it}]") for it in ("job", "target", "op")] == [SHOWN] * 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_a_green_run_and_one_with_no_plan(visit, tmp_path):
    write_run(tmp_path / "results/1.jsonl", "x86", [case("good")])
    page = visit(report(tmp_path))
    assert (page.title(), ids(page)) == ("Passed: opmatrix report", ["good"])
    (tmp_path / "results/1.jsonl").write_text("")
    page = visit(report(tmp_path))
    assert (page.title(), ids(page)) == ("FAILED: opmatrix report", [])
    assert "is empty, or cut off" in page.text_content("#problems")


def test_under_jenkins_policy_it_has_the_verdict_the_grid_and_the_first_failures(browser, red):
    page = browser.new_page()
    headers = {"Content-Security-Policy": JENKINS, "Content-Type": "text/html"}
    page.route("**", lambda route: route.fulfill(body=red.read_bytes(), headers=headers))
    page.goto(red.as_uri())
    assert page.locator("#scripted").is_hidden()
    seen = " ".join(page.inner_text("body").split())
    assert "x86 is missing shard 2/3" in seen
    assert "cuda C 1 compiled only / 1 unsupported" in seen
    assert "Failures: 54 These are the first 50." in seen
    assert ("pytest 'bad-49'" in seen, "bad-50" in seen) == (True, False)
    fill = page.locator(".plane .all").first.evaluate("path => getComputedStyle(path).fill")
    assert fill == "rgb(110, 11, 20)"


def test_a_grid_that_is_cut_down_keeps_its_red_cells(tmp_path):
    cases = [case(f"c{each}", op=f"op{each}", target=f"t{each}") for each in range(205)]
    write_run(tmp_path / "results/1.jsonl", "x86", [*cases, failure("bad", op="zz", target="last")])
    page = report(tmp_path).read_text()
    assert "leaves out 146 operators and 6 targets" in page
    assert 'href="#job=x86&amp;target=last&amp;op=zz"' in page
