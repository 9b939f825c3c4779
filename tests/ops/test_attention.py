"""attention's checks pass the ways in which right kernels differ, and its own inputs catch their faults."""

import numpy as np
import pytest
from opmatrix.ops.attention.definition import Attention

from judging import findings, judge, make_trials
from opmatrix.base.checks import Check

GROUPED = {"batch": 2, "heads": 4, "kv_heads": 2, "queries": 5, "keys": 21, "head_dim": 3, "value_dim": 4}


def kernel(params, q, k, v, mask=True, *, hide="select", normalise="after", scale=None, lost=()):
    dtype, seen = q.dtype, params.band() & mask & ~np.isin(np.arange(params.keys), lost)
    q, k, v = (each.astype(np.float32).repeat(params.heads // each.shape[1], 1) for each in (q, k, v))
    scores = q @ k.mT * np.float32(scale or params.scale)
    if hide == "select":
        scores = np.where(seen, scores, -np.inf)
    else:
        scores = scores + np.where(seen, 0, hide).astype(np.float32)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    total = weights.sum(-1, keepdims=True)
    weights, total = (weights / total, 1) if normalise == "before" else (weights, total)
    terms = weights.astype(dtype).astype(np.float32)[..., None] * v[:, :, None]
    if hide == "select":
        terms = np.where(seen[..., None], terms, 0)
    return (terms.sum(-2) / total).astype(dtype)


def varied(**choices):
    return lambda *arguments: kernel(*arguments, **choices)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("choices", [{}, {"hide": -np.inf, "normalise": "before"}], ids=["skips", "adds"])
def test_right_kernels_pass(dtype, choices):
    params = Attention(**GROUPED, window=9, mask=True, dtype=dtype)
    assert not list(findings(varied(**choices), params))


def test_only_what_a_hidden_key_can_spoil_is_left_open():
    class Spoilt(Attention):
        def sample_inputs(self, random):
            k, v, mask = np.ones((1, 1, 4, 2)), np.ones((1, 1, 4, 2)), np.ones((1, 1, 4, 4), bool)
            k[0, 0, 1, 0], v[0, 0, 2, 1], mask[0, 0, 3] = np.nan, np.inf, False
            yield "spoilt", {"q": np.ones((1, 1, 4, 2)), "k": k, "v": v, "mask": mask}

    params = Spoilt(heads=1, queries=4, keys=4, head_dim=2, causal=True, mask=True)
    with np.errstate(all="ignore"):
        [trial] = [it for it in make_trials(Check.RANDOM, params, "", 0, 0.0) if it.theme == "spoilt"]
        is_open = trial.passes(np.full(trial.expected.shape, 7, np.float32))
    # The first query hides the NaN key, the second hides only the infinite value, and the last sees no key.
    assert is_open[0, 0, 0].tolist() == [[True, True], [False, True], [False, False], [True, True]]


@pytest.mark.parametrize(
    ("theme", "row", "choices"),
    [
        ("hidden", {"mask": True}, {"hide": -1e9}),
        ("hidden", {"causal": True}, {"hide": -1e9}),
        ("sink", {}, {"scale": 1.002 * 3**-0.5}),
        ("edge", {"keys": 1100, "batch": 1, "queries": 1}, {"lost": 1024}),
        ("edge", {"keys": 1100, "batch": 1, "queries": 1, "window": 700}, {"lost": 400}),
    ],
)
def test_each_of_its_own_inputs_shows_a_fault(theme, row, choices):
    params = Attention(**GROUPED | row, dtype="bfloat16")
    with np.errstate(all="ignore"):
        trial = next(it for it in make_trials(Check.RANDOM, params, "", 0, 0.0) if it.theme == theme)
    assert judge(trial, varied(**choices), params)
    assert not judge(trial, kernel, params)
