"""Each condition catches a fault that no other check sees, and leaves right kernels alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from equipment import need
from native import RELU, build_library, relu
from opmatrix.api.views import placement, reach
from opmatrix.base.conditions import View
from workspace import repeat_arguments, results

KERNELS = """
from numpy.lib.stride_tricks import as_strided

EVERYTHING = {"strided", "unaligned", "in_place", "empty"}
calls = {}


def kernel(op, **keywords):
    return lambda function: opmatrix.kernel(op, target=function.__name__, **keywords)(function)


def threads():
    return int(os.environ["OMP_NUM_THREADS"])


def as_if_dense(array):
    return as_strided(array, strides=np.empty_like(array, order="C").strides)


@kernel("conv2d", accepts="strided")
def dense_weights(params, data, weight):
    return right(params, data, as_if_dense(weight))


@kernel("conv2d")
def needs_dense(params, data, weight):
    assert all(each.flags.c_contiguous and each.ctypes.data % 64 == 0 for each in (data, weight))
    return right(params, data, weight)


@kernel("exp", accepts=EVERYTHING)
def takes_all(params, data, out):
    return np.exp(data, out=out)


@kernel("exp", accepts="strided")
def dense_output(params, data, out):
    as_if_dense(out)[...] = np.exp(data)


@kernel("exp", accepts="unaligned")
def no_head(params, data, out):
    head = -data.ctypes.data % 16 // data.itemsize
    out.flat[head:] = np.exp(data).flat[head:]


@kernel("exp", accepts="in_place")
def clears_first(params, data, out):
    out[...] = 0
    out += np.exp(data)


@kernel("exp")
def even_parts(params, data):
    out = np.exp(data)
    out.flat[data.size // threads() * threads() :] = 0
    return out


@kernel("exp")
def first_call(params, data):
    first = calls.setdefault("first", token := object()) is token
    rough = first and threads() > 1 and data.size >= 4096
    return np.exp(data.astype("float16") if rough else data).astype(data.dtype)


@kernel("exp")
def remembers(params, data):
    again = calls.get("last") == data.tobytes()
    calls["last"] = data.tobytes()
    return np.exp(data) * (1 + again)


def drifting(params, data):
    calls[params, data.tobytes()] = count = calls.get((params, data.tobytes()), 0) + 1
    out = np.exp(data.astype("float64")).astype("float32")
    ordinary = (out > 1e-30) & (out < 1e30) & (count % 2 == 0)
    return np.where(ordinary, np.nextafter(out, np.float32(0)), out)


opmatrix.kernel("exp", target="drifts")(drifting)
opmatrix.kernel("exp", target="may_drift", numerics={"repeats": "differ", "reason": "atomics"})(drifting)


@kernel("exp", accepts=EVERYTHING)
def picky(params, data, out):
    if not data.flags.c_contiguous:
        raise ValueError("not contiguous")
    if not out.flags.c_contiguous:
        raise opmatrix.Unsupported("only dense outputs")
    np.exp(data, out=out)
    out.flat[:1] *= 1 + (threads() == 3)
"""
EXP = "targets: [{}]\nsuites: {{op: exp, workloads: [{}]}}\n"


@pytest.fixture
def run(workspace):
    """Runs exp on these targets, and returns pytest's result with each target's last record."""
    workspace.kernels(KERNELS)

    def run(targets, *options, rows="{shape: [5, 8]}", top=""):
        workspace.write("matrices/m.yaml", EXP.format(targets, rows) + top)
        result = workspace.run("--matrix=m", "--matrix-threads=2", "--matrix-results=r.jsonl", *options)
        return result, {each["target"]: each for each in results(workspace.path / "r.jsonl").values()}

    return run


def failed(record):
    return {each["check"]: each.get("condition", "") for each in record["findings"]}


def test_each_fault_fails_its_own_condition_and_no_other_check(run):
    targets = "takes_all, dense_output, no_head, clears_first, even_parts, remembers, drifts, may_drift"
    result, records = run(targets)
    place = "with the output in every second element of a larger array"
    assert {target: failed(each) for target, each in records.items()} == {
        "takes_all": {},
        "dense_output": {"strided": place, "bounds": place},
        "no_head": {"unaligned": "with data one element past an aligned address"},
        "clears_first": {"in_place": "with data and the output in the same memory"},
        "even_parts": {"threads": "on 3 threads"},
        "remembers": failed(records["remembers"]) | {"repeat": "when the same inputs are launched again"},
        "drifts": {"repeat": "when the same inputs are launched again"},
        "may_drift": {},
    }
    assert {"repeat", "strided", "unaligned", "in_place", "threads"} < set(records["takes_all"]["checks"])
    assert records["drifts"]["findings"][0]["explained_by"] == {"repeats": "differ"}
    result.stdout.fnmatch_lines(["*unaligned*never written*one element past an aligned address"])


def test_fast_mode_sees_weights_read_as_if_dense_and_a_plain_kernel_gets_no_views(workspace):
    workspace.kernels(KERNELS)
    rows = ", ".join(
        f"{{in_channels: 3, size: 5, out_channels: {n}, kernel: 2, pinned: true}}" for n in "234"
    )
    workspace.matrix("dense_weights, needs_dense", rows)
    result = workspace.run("--matrix=m", "--fast", "--matrix-results=r.jsonl")
    seen = {(it["target"], *failed(it)) for it in results(workspace.path / "r.jsonl").values()}
    assert seen - {("dense_weights",)} == {("dense_weights", "strided"), ("needs_dense",)}

    repeat = repeat_arguments(result)
    workspace.run(*repeat).stdout.fnmatch_lines(["strided: *with weight in every second element*"])
    status, out, _ = workspace.command("shrink", *repeat)
    assert (status, "strided" in out, "in_channels: 3" in out.partition("pinned")[0][-90:]) == (
        0,
        True,
        False,
    )


def test_a_threaded_size_is_a_first_launch_whatever_ran_before(run):
    rows = "{shape: 7, pinned: true}, {shape: 4096, pinned: true}"
    result, records = run("first_call", "--fast", rows=rows)
    assert failed(records["first_call"]) == {"cold": "in its first launch in another worker, on 3 threads"}
    result.assert_outcomes(passed=1, failed=1)


def test_an_error_or_a_refusal_under_one_view_leaves_the_other_conditions(run, workspace):
    _, records = run("picky")
    assert failed(records["picky"]) == {
        "threads": "on 3 threads",
        "error": "with data in every second element of a larger array",
    }
    assert workspace.command("triage", "r.jsonl", "--write")[0] == 0
    for options in ([], ["--fast"], ["--matrix-conditions=threads"], ["--matrix-conditions=none"]):
        assert workspace.run("--matrix=m", "--matrix-threads=2", *options).ret == 0


def test_a_known_failure_of_the_plain_inputs_holds_under_every_condition(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='bad', accepts='strided')(lambda *a: right(*a) * 2)")
    entry = (
        "{where: {target: bad}, check: [exact, random, special], within: {relative: 1.1}, reason: doubles}"
    )
    workspace.matrix("bad", top=f"known_failures: {entry}")
    workspace.run("--matrix=m").assert_outcomes(xfailed=1)


def test_only_a_kernel_that_accepts_empty_tensors_gets_them_from_all(workspace):
    workspace.kernels(KERNELS)
    cases = workspace.plan("--matrix=all", "--fast", "--target=takes_all", "--target=even_parts")
    empty = {it["target"]: it["status"] for it in cases if "empty.yaml::exp" in it["id"]}
    assert empty == {"takes_all": "run", "even_parts": "unsupported"}


def test_a_compiled_library_says_what_it_accepts(workspace, host):
    need(host, "gcc")
    accepts = """EXPORT(relu_accepts) {
      return TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){kTVMFFIRawStr, .v_c_str = "strided, unaligned"}, result);
    }"""
    workspace.write("matrices/m.yaml", RELU)
    build_library(workspace, relu() + accepts)
    workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    (record,) = results(workspace.path / "r.jsonl").values()
    assert (failed(record).keys(), "unaligned" in record["checks"]) == ({"strided"}, True)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("opmatrix.kernel('exp', target='x', accepts='inplace')(print)", [], "did you mean 'in_place'"),
        ("opmatrix.kernel('exp', target='x', accepts=True)(print)", [], "accepts= takes a set"),
        ("", ["--matrix-conditions=strides"], "expected 'none', or some of cold"),
    ],
)
def test_a_wrong_word_is_refused(workspace, source, options, message):
    workspace.kernels(source)
    workspace.matrix("good")
    assert message in workspace.refusal("--matrix=m", *options)


@given(st.lists(st.integers(1, 4), max_size=4), st.sampled_from(View))
def test_a_view_gives_each_element_a_place_of_its_own_within_its_reach(shape, view):
    placed = placement(tuple(shape), view)
    places = [placed.shift + int(np.dot(index, placed.strides)) for index in np.ndindex(*shape)]
    assert (len(set(places)), max(places) + 1) == (len(places), reach(tuple(shape), placed))


def test_a_ci_service_gets_one_line_for_each_failure_in_the_short_summary(run, monkeypatch):
    monkeypatch.setenv("CI", "true")
    result, _ = run("even_parts")
    assert sum(line.startswith("repeat ") for line in result.outlines) == 1
