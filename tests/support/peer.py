"""Scores the method of the benchmark's peer, on the fault score's kernels and fast-mode workloads."""

import inspect
import json
import multiprocessing
import runpy
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from opmatrix.api.packing import decoded, encoded
from opmatrix.api.registry import REGISTRY

# The repository's root stays off the path, where workers would find a second `ops`.
METHOD = runpy.run_path(str(Path(__file__).parents[2] / "bench/project/method.py"))


def fast_cases(folder, targets):
    """The cases that fast mode runs on each target, in its order."""
    command = [sys.executable, "-m", "opmatrix", "plan", "--matrix=all", "--matrix=int8", "--fast", "--json"]
    with tempfile.TemporaryDirectory() as project:
        Path(project, "pytest.ini").write_text(f"[pytest]\nopmatrix_ops = {folder}\n")
        plan = subprocess.check_output([*command, *(f"--target={it}" for it in targets)], cwd=project)
    cases = defaultdict(list)
    for case in json.loads(plan)["cases"]:
        if case["status"] == "run":
            cases[case["target"]].append(case)
    if idle := [target for target in targets if target not in cases]:
        sys.exit(f"fast mode runs no case on {', '.join(idle)}")
    return cases


def launch(op, target, params, inputs):
    """Launch a kernel once, on ordinary arrays. One that fills its outputs gets zeros."""
    kind, _, name = target.rpartition(" -kernel=")
    (kernel,) = (it.function for key, it in REGISTRY.kernels.items() if (key.op, key.name) == (op, name))
    tensors = params.named_outputs().values()
    arrays = [encoded(*pair).copy() for pair in zip(inputs, params.inputs().values(), strict=True)]
    outputs = tuple(np.zeros(each.stored.shape, each.stored.dtype) for each in tensors)
    if kind:
        import tvm

        arguments = [tvm.runtime.tensor(each) for each in (*arrays, *outputs)]
        tvm.compile(kernel(params, tvm.target.Target(kind)), target=kind)(*arguments)
        outputs = tuple(each.numpy() for each in arguments[len(arrays) :])
    elif "out" in inspect.signature(kernel).parameters:
        kernel(params, *arrays, out=outputs if outputs[1:] else outputs[0])
    else:
        result = kernel(params, *arrays)
        outputs = result if isinstance(result, tuple) else (result,)
    return [decoded(*pair) for pair in zip(outputs, tensors, strict=True)]


def failure(op, target, params):
    """How the peer's test of one case fails, or an empty string if it passes."""
    inputs = METHOD["draw"](params)
    try:
        return "" if METHOD["agrees"](op, params, inputs, launch(op, target, params, inputs)) else "allclose"
    except Exception as error:
        return type(error).__name__


def _failures(cases, most):
    found = {}
    for case in cases:
        params = REGISTRY.operators[case["op"]].params(**case["params"])
        if how := failure(case["op"], case["target"], params):
            found[case["id"]] = how
        if len(found) == most:
            break
    return found


def failures(cases, most=None):
    """Run one kernel's cases in a process of their own, since it may crash or spoil memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(_failures, cases, most).result()
        except BrokenProcessPool:
            return {cases[0]["target"]: "crash"}


def score_peer(folder, faulty, right):
    """Misses are expected, so only a false alarm fails this."""
    cases, caught = fast_cases(folder, [*faulty, *right]), Counter()
    for target in faulty:
        how = list(failures(cases[target], most=1).values())
        print(f"{''.join(how) or 'MISSED':<12}{target}", flush=True)
        caught.update(how)
    ways = ", ".join(f"{how} {count}" for how, count in caught.most_common())
    print(f"\ncaught by the peer: {caught.total()} of {len(faulty)} (by {ways})")
    alarms = [f"  {case}: {how}" for target in right for case, how in failures(cases[target]).items()]
    print(f"false alarms: {len(alarms)} in {sum(len(cases[it]) for it in right):,} cases", *alarms, sep="\n")
    return int(bool(alarms))
