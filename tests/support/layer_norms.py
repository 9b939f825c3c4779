"""Right and wrong layer_norm kernels. As a script, it measures at which lengths the wrong ones fail."""

import functools

import numpy as np
from opmatrix.ops.normalize.definition import LayerNorm

from judging import make_trials
from opmatrix.base.checks import Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import STRICT
from opmatrix.oracle.judge import OutputJudge

ANY_FAULT = (KnownFailure(Check.RANDOM, "any fault", Location("", 1)),)
"""A judge that knows a fault still reports it, and spends no time on explaining it."""
f32 = np.float32
FLOATS = ["float32", "float16", "bfloat16"]


# The kernels' parts work along the first axis, so that one call serves all the rows of all launches.
def sequential(terms):
    return np.cumsum(terms, 0)[-1]


def pairwise(terms):
    while (half := len(terms) // 2) > 0:
        terms = np.concatenate([terms[:half] + terms[half : 2 * half], terms[2 * half :]])
    return terms[0]


def in_lanes(terms):
    return pairwise(np.stack([sequential(terms[lane::8]) for lane in range(min(8, len(terms)))]))


def blocked(terms):
    return sequential(np.add.reduceat(terms, np.arange(0, len(terms), 64)))


def two_passes(x, order=sequential, lost=0):
    mean = order(x) / f32(len(x))
    return mean, order(np.square(x - mean)) / f32(len(x) - lost)


def without_the_middle(x):
    return two_passes(np.delete(x, len(x) // 2, 0), pairwise)


def divided_first(x):
    mean = sequential(x * f32(1 / len(x)))
    return mean, sequential(np.square(x - mean) * f32(1 / len(x)))


def one_pass(x, order=sequential):
    mean = order(x) / f32(len(x))
    return mean, np.maximum(order(x * x) / f32(len(x)) - mean * mean, 0)


def one_pass_with_fma(x):
    mean, squares = (pairwise(each) * f32(1 / len(x)) for each in (x, x * x))
    return mean, np.maximum(squares - np.square(mean, dtype=np.float64), 0).astype(f32)


def shifted(x):
    mean, variance = one_pass(x - x[0])
    return x[0] + mean, variance


def welford(x):
    mean, squares = np.zeros_like(x[0]), np.zeros_like(x[0])
    for count, value in enumerate(x, 1):
        step = value - mean
        mean += step / count
        squares += step * (value - mean)
    return mean, squares / f32(len(x))


def merged(x, parts):
    """Welford's moments of each part, merged one after another."""
    mean, squares, count = f32(0), f32(0), 0
    for part in parts(x):
        own, variance = welford(part) if len(part) < 600 else two_passes(part)
        count, step = count + len(part), own - mean
        mean = mean + step * f32(len(part) / count)
        squares = squares + (variance + step * (own - mean)) * f32(len(part))
    return mean, squares / f32(count)


def centred(x, mean, variance):
    return (x - mean) / np.sqrt(variance)


def folded(x, mean, variance):
    scale = 1 / np.sqrt(variance)
    return x * scale - mean * scale


def by_estimate(x, mean, variance, steps=1):
    """The reciprocal root starts as far off as x86's estimate may be."""
    scale = f32(1 + 1.5 * 2**-12) / np.sqrt(variance)
    for _ in range(steps):
        scale = scale * (f32(1.5) - f32(0.5) * variance * scale * scale)
    return (x - mean) * scale


RIGHT = {
    "sequential": (two_passes, centred),
    "reversed": (lambda x: two_passes(x[::-1]), by_estimate),
    "blocked": (functools.partial(two_passes, order=blocked), centred),
    "lanes": (functools.partial(two_passes, order=in_lanes), folded),
    "pairwise": (functools.partial(two_passes, order=pairwise), by_estimate),
    "divided first": (divided_first, folded),
    "shifted": (shifted, centred),
    "shifted by the last": (lambda x: shifted(x[::-1]), folded),
    "Welford": (welford, folded),
    "Welford in lanes": (lambda x: merged(x, lambda x: [x[it::8] for it in range(min(8, len(x)))]), centred),
    "merged blocks": (lambda x: merged(x, lambda x: np.array_split(x, min(5, len(x)))), centred),
}
UNBIASED = (functools.partial(two_passes, order=pairwise, lost=1), centred)
WRONG = {
    "n - 1": (UNBIASED, "dense"),
    "n - 1, sequential": ((functools.partial(two_passes, lost=1), centred), "dense"),
    "a lost element": ((without_the_middle, centred), "dense"),
    "one pass": ((one_pass, centred), "nearly-constant"),
    "one pass, pairwise": ((functools.partial(one_pass, order=pairwise), centred), "nearly-constant"),
    "one pass, with FMA": ((one_pass_with_fma, centred), "nearly-constant"),
    "an unrefined root": ((two_passes, functools.partial(by_estimate, steps=0)), "dense"),
}


@np.errstate(all="ignore")
def outputs_of(kernel, params, trials):
    moments, normalise = kernel
    data, gamma, beta = (np.concatenate([it.inputs[name] for it in trials]) for name in params.inputs())
    x = np.ascontiguousarray(data.reshape(-1, data.shape[-1]).astype(f32).T)
    mean, variance = moments(x)
    normalised = normalise(x, mean, variance + f32(params.epsilon)).T.reshape(data.shape)
    result = normalised * gamma.astype(f32)[:, None] + beta.astype(f32)[:, None]
    return np.split(result.astype(data.dtype), np.cumsum([it.launches for it in trials])[:-1])


def findings(kernel, params, trials, numerics=STRICT, known=ANY_FAULT):
    judge = OutputJudge(params, numerics, known)
    pairs = zip(trials, outputs_of(kernel, params, trials), strict=True)
    return [finding for trial, outputs in pairs for finding in judge.judge(trial, outputs)]


def random_trials(params, seed=0, inexact=0.0):
    return list(make_trials(Check.RANDOM, params, params.label(), seed, inexact))


def main(seeds=range(5)):
    for length in (4096, 12288, 16384, 24576, 32768, 49152, 65536, 2**19):
        for dtype in FLOATS:
            params = LayerNorm(shape=(1, length), dtype=dtype)
            failures = dict.fromkeys(["right", *WRONG], 0)
            for trials in (random_trials(params, seed) for seed in seeds):
                for name, (kernel, theme) in WRONG.items():
                    own = [each for each in trials if each.theme == theme]
                    failures[name] += bool(own and findings(kernel, params, own))
                if length <= 2**16:
                    failures["right"] += sum(bool(findings(it, params, trials)) for it in RIGHT.values())
            print(length, dtype, failures, flush=True)


if __name__ == "__main__":
    main()
