"""The HTML report, in one headless Chromium."""

import os
import shutil

import pytest

from equipment import need
from opmatrix import commands
from written_runs import HOSTILE, SHOWN, case, failure, write_run

FLOAT32 = "#grid details:first-of-type"
CONV2D = f"{FLOAT32} tbody tr:first-child"
JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"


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
    write_run(folder / "base/1.jsonl", "x86", base, seed=5)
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
    assert texts(page, "#totals .chip") == [
        *("✗ 54 failed", "? 1 missing", "✓ 61 passed", "≈ 1 emulated", "K 1 known", "C 1 compiled only"),
        *("= 1 duplicate", "∅ 1 unavailable", "\N{EN DASH} 1 unsupported"),
    ]
    assert "x86 is missing shard 2/3" in page.text_content("#incomplete")
    assert texts(page, "#grid summary b") == ["float32", "bfloat16"]
    assert list(zip(texts(page, f"{FLOAT32} thead th"), texts(page, f"{CONV2D} > *"), strict=True)) == [
        ("operator", "conv2d"),
        ("llvm x86_64, incomplete", "✗?K 0/4 (2 failed, 1 missing, 1 known)"),
        ("mine x86_64, incomplete", "✗ 0/52 (52 failed)"),
        ("cuda x86_64, incomplete", "C◐ (1 compiled only, 1 unsupported)"),
        ("haswell x86_64, incomplete", ""),
        ("neon aarch64", "✓ 1 (1 passed)"),
        ("neon x86_64, incomplete", "∅ (1 unavailable)"),
        ("sve emulated on x86_64, incomplete", "≈ 1 (1 emulated)"),
    ]
    assert texts(page, "#changes > ul li") == [
        "crash (x86): passed before",
        "good-0 (x86): failed before",
        "dropped (x86): absent from the results, which are incomplete",
    ]
    assert texts(page, "#setup li")[0] == "x86: the seed changed from 5 to 0"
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
    page.press(f"{CONV2D} a[href*='neon'] >> nth=1", "Enter")
    page.wait_for_selector("#list-title:focus")
    assert texts(page, "#rows summary > .chip") == ["∅ unavailable"]
    chosen = [page.input_value(f"[name={it}]") for it in ("platform", "target", "op", "dtype")]
    assert chosen == ["x86_64", "neon", "conv2d", "float32"]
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
    page.click("#grid td.alarm a")
    page.wait_for_selector("#list-title:focus")
    assert ids(page) == [SHOWN]
    assert page.text_content("#rows .repeat pre") == f"pytest '{SHOWN}'"
    for selector in "#grid details:has(.alarm) th a", "#rows .reason", "#changes code", "#shards th a":
        assert page.text_content(selector) == SHOWN
    assert page.text_content("#shards code") == str(file)
    assert [page.input_value(f"[name={it}]") for it in ("dtype", "target", "op")] == [SHOWN] * 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_on_a_phone_the_ids_have_the_whole_width_and_nothing_sticks_out(visit, tmp_path):
    name = "matrices/conv2d.yaml::conv2d-" + "n2_c7_10x36_o21_k2x3_" * 5
    target = "llvm -mattr=" + "+avx512vnni," * 8
    cases = [failure(name, target=target, reason=name), case("good", op="long" * 20)]
    write_run(tmp_path / f"results/{'long' * 20}.jsonl", "x86", cases, host={"cpu": "Xeon" * 20})
    write_run(tmp_path / "base/1.jsonl", "x86", [case(name), case(f"{name}2")], host={"cpu": "EPYC"})
    page = visit(report(tmp_path, "--base", str(tmp_path / "base")))
    page.wait_for_selector("#rows .failure")
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    desktop = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 844})
    try:
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for selector in "#rows summary code", "#rows .repeat pre", "#rows .text":
            assert page.locator(selector).first.bounding_box()["width"] > 330, selector
        assert page.locator("#grid th[scope=row]").first.bounding_box()["width"] < 130
    finally:
        page.set_viewport_size(desktop)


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
    assert "C◐ (1 compiled only, 1 unsupported)" in seen
    assert "Failures: 54 These are the first 50." in seen
    assert ("pytest 'bad-49'" in seen, "bad-50" in seen) == (True, False)
    fill = page.locator(".plane .all").first.evaluate("path => getComputedStyle(path).fill")
    assert fill == "rgb(110, 11, 20)"


def test_a_grid_that_is_cut_down_keeps_its_red_cells(tmp_path):
    cases = [case(f"c{each}", op=f"op{each}", target=f"t{each}") for each in range(205)]
    write_run(tmp_path / "results/1.jsonl", "x86", [*cases, failure("bad", op="zz", target="last")])
    page = report(tmp_path).read_text()
    assert "leave out 146 cells" in page
    assert 'href="#target=last&amp;platform=x86_64&amp;op=zz&amp;dtype=float32"' in page
