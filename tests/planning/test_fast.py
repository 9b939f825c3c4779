import itertools
import re
from collections import Counter
from statistics import mean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opmatrix.base.project import bundled
from opmatrix.matrix.model import Workload
from opmatrix.planning.fast import _Pairs, cover, select_fast
from workspace import expand_file


def pairs(workloads):
    return {pair for each in workloads for pair in itertools.product(each.traits, repeat=2)}


def workload(name, traits, products=0):
    return Workload(str(name), "op", "{}", tuple(traits.items()), products, 1)


WORKLOADS = st.lists(
    st.tuples(
        st.dictionaries(st.sampled_from("abcde"), st.sampled_from("xyz"), min_size=1), st.integers(0, 10**10)
    ),
    min_size=1,
    max_size=40,
).map(lambda rows: [workload(index, *row) for index, row in enumerate(rows)])


@given(WORKLOADS, st.data())
def test_every_pair_and_pinned_row_is_kept_and_nothing_is_spare(workloads, data):
    pinned = frozenset(data.draw(st.sets(st.sampled_from([each.id for each in workloads]), max_size=3)))
    ids = cover(workloads, pinned)
    kept = [each for each in workloads if each.id in ids]
    assert pinned <= ids
    assert pairs(kept) == pairs(workloads)
    for spare in ids - pinned:
        assert pairs(each for each in kept if each.id != spare) != pairs(workloads)


@given(WORKLOADS, st.data())
def test_order_does_not_matter(workloads, data):
    assert cover(data.draw(st.permutations(workloads))) == cover(workloads)


@given(WORKLOADS)
def test_a_workload_that_is_not_kept_changes_nothing(workloads):
    if workloads[-1].id not in cover(workloads):
        assert cover(workloads[:-1]) == cover(workloads)


def test_two_cheap_workloads_beat_one_dear_one():
    cheap = [workload("a", {"a": "x"}), workload("b", {"a": "y"})]
    assert cover([workload("dear", {"a": "x"}, 10**10), *cheap]) == {"a", "b"}


@pytest.fixture(scope="module")
def conv2d():
    return expand_file(bundled("matrices") / "conv2d.yaml")[0].cases


def test_conv2d_is_small_in_fast_mode_and_large_in_full(conv2d):
    fast = select_fast(conv2d, lambda case: True)
    assert len(set(Counter(case.declared.spelling for case in fast).values())) == 1
    assert len(fast) / len({case.declared for case in conv2d}) <= 100
    assert len(conv2d) / len({case.declared for case in conv2d}) > 400
    assert min(Counter(dict(case.workload.traits)["dtype"] for case in fast).values()) > len(fast) / 4
    assert pairs(case.workload for case in fast) == pairs(case.workload for case in conv2d)
    assert median(case.workload.products for case in fast) < median(case.workload.products for case in conv2d)


def test_adding_a_row_to_conv2d_brings_in_few_cases_but_its_own(conv2d):
    """Each row in turn plays the new one. Choosing greedily by new pairs brought in up to 22 others."""
    rows = {case.workload: re.sub("-(nhwc|fp32|fp16|bf16)", "", case.workload.id) for case in conv2d}
    after, known = cover(list(rows)), _Pairs()
    others = []
    for new in {row for each, row in rows.items() if each.id in after}:
        before = cover(old := [each for each, row in rows.items() if row != new], pairs_in=known)
        others.append(len((after - before) & {each.id for each in old}))
    assert max(others) <= 5
    assert mean(others) < 1


def test_a_kernel_that_supports_little_still_gets_all_its_pairs(conv2d):
    def supported(case):
        return "-k3-" in case.name and "-s" not in case.workload.id

    fast = select_fast(conv2d, supported)
    assert pairs(case.workload for case in filter(supported, fast)) == pairs(
        case.workload for case in filter(supported, conv2d)
    )
