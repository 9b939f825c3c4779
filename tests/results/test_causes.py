"""Which failures form a group, and what is said to separate them from the passing cases."""

import itertools
from dataclasses import replace

import pytest

from opmatrix.base.outcome import Outcome
from opmatrix.base.symptom import Symptom
from opmatrix.results.causes.groups import group_failures
from opmatrix.results.causes.wording import title_of
from opmatrix.results.records import CaseResult

GRID = {
    "dtype": ["float32", "float16"],
    "n": [1, 4, 8, 12, 17, 32, 40, 1031],
    "k": [2, 3, 64],
    "flip": [False, True],
    "size": [[5, 8], [8, 5]],
}


def wrong(size=1.0, check="random", kind="ordinary", **explained_by):
    fields = {"ulps": size * 2**23, "of_largest": size, "shape": (), "span": ((0, 0),)}
    return Symptom(check, "", kind, "wrong", 1, ("finite",), explained_by=explained_by, **fields)


def titles(findings_of, ops=("matmul",)):
    cases = []
    for op, *values in itertools.product(ops, *GRID.values()):
        params = dict(zip(GRID, values, strict=True))
        findings = tuple(filter(None, findings_of(**params)))
        outcome = Outcome.FAILED if findings else Outcome.PASSED
        names = {
            "id": f"{op}{values}",
            "op": op,
            "target": "t",
            "resolved": "t",
            "checks": ("random", "special"),
        }
        cases.append(CaseResult(**names, params=params, outcome=outcome, findings=findings))
    return [title_of(each).rpartition(" (")[0] for each in group_failures(cases)]


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda n, **_: n % 8, "n is not a multiple of 8"),
        (lambda n, **_: n % 4, "n is not a multiple of 4"),
        (lambda n, **_: n > 35, "n is at least 40"),
        (lambda n, **_: n == 1, "n is 1"),
        (lambda size, **_: size[1] % 8, "size[-1] is not a multiple of 8"),
        (lambda dtype, k, **_: dtype == "float16" and k > 3, "dtype is float16 and k is a multiple of 8"),
        (lambda flip, n, **_: flip and n % 32, "flip is true and n is not a multiple of 16"),
    ],
)
def test_one_trigger(fails, words):
    assert titles(lambda **params: [fails(**params) and wrong()]) == [f"matmul, where {words}"]


@pytest.mark.parametrize(
    ("span", "words"),
    [
        (((0, 4), (16, 18)), "n is not a multiple of 8"),
        (((4, 4), (0, 18)), "m is not a multiple of 4"),
        (((0, 4), (0, 18)), "k is not a multiple of 8"),
    ],
)
def test_of_equal_triggers_the_one_that_the_wrong_elements_support_is_named(span, words):
    def case(m, k, n, *findings):
        outcome = Outcome.FAILED if findings else Outcome.PASSED
        names = {"id": f"{m}", "op": "matmul", "target": "t", "resolved": "t", "checks": ("random",)}
        return CaseResult(**names, params={"m": m, "k": k, "n": n}, outcome=outcome, findings=findings)

    symptom = replace(wrong(), shape=(5, 19), span=(*span, (16, 94)))
    [group] = group_failures([case(16, 64, 32), case(4, 256, 8), case(5, 33, 19, symptom)])
    assert title_of(group) == f"matmul, where {words} (1 case)"


def test_two_bugs_of_one_operator_are_told_apart_by_their_triggers_or_their_sizes():
    tail = "matmul, where n is not a multiple of 8"
    assert titles(lambda n, k, **_: [(n % 8 or k == 2) and wrong()])[0] == tail
    assert len(titles(lambda n, flip, **_: [(n % 8 or flip) and wrong()])) == 2
    assert tail in titles(lambda n, **_: [wrong(1.0 if n % 8 else 1e-5)])


def test_a_choice_is_one_cause_across_operators_and_apart_from_a_bug():
    flushed = wrong(check="special", kind="subnormal", subnormals="flush")
    assert titles(lambda n, **_: [wrong()] if n == 1 else [flushed], ops=["add", "sum"]) == [
        "add and sum, in every case that could show it",
        "add, where n is 1",
        "sum, where n is 1",
    ]


def test_an_error_that_passes_for_rounding_in_16_bits_stays_with_its_bug():
    def findings(dtype, **_):
        return [wrong(1e-3) if dtype == "float32" else wrong(1e-3, intermediates="dtype")]

    assert titles(findings) == ["matmul, in every case that could show it"]
