"""The measures against a peer: plain pytest on the same cases, or an earlier release."""

import compileall
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from bench.meter import BenchError
from bench.rows import DTYPES
from bench.runs import FILES, NO_CONDITIONS, Bench, Run

_RELEASE = "80496c1"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "TVM")}
"""A peer takes less CPU time with these than with its libraries' defaults."""
_PROBE = """
import numpy, opmatrix, opmatrix.ops

assert opmatrix.__file__.startswith({0!r}) and opmatrix.ops.__file__.startswith({0!r})
opmatrix.kernel("relu", target="probe")(lambda params, data: numpy.maximum(data, 0))
"""


def conv2d(bench: Bench) -> Iterator[str]:
    _load_torch(bench)
    project = bench.project("llvm", op="conv2d", workloads=bench.rows, axes={"dtype": DTYPES})
    runs = partial(bench.empty_and_warm, passing=len(bench.rows) * len(DTYPES))

    def one_round() -> list[Run]:
        ours = runs("opmatrix", project, "--matrix=m")
        peer = _peer(bench, "plain_conv2d.py", ours[0])
        return [*ours, *runs(f"opmatrix with `{NO_CONDITIONS}`", project, "--matrix=m", NO_CONDITIONS), peer]

    *ours, peer = bench.medians(one_round)
    yield from (_against(each, peer) for each in ours)


def llm(bench: Bench) -> Iterator[str]:
    _load_torch(bench)

    def one_round() -> list[Run]:
        options = "--matrix=llm", "--fast", "--matrix-target=torch"
        ours = bench.empty_and_warm("opmatrix", bench.project(), *options)
        return [*ours, _peer(bench, "plain_llm.py", ours[0])]

    *ours, peer = bench.medians(one_round)
    yield from (_against(each, peer) for each in ours)
    yield f"{peer.missed} of the peer's cases miss its tolerance. They ran to their end, and are timed."


def release(bench: Bench) -> Iterator[str]:
    path, options = _export(bench), ("--matrix=conv2d", "--fast")

    def one_round() -> list[Run]:
        ours = bench.matrix("opmatrix, empty cache", bench.project(), *options)
        old = bench.matrix(f"commit {_RELEASE}, empty cache", bench.project(), *options, PYTHONPATH=path)
        if _targets(ours) != _targets(old):
            raise BenchError(f"the sides worked on different targets: {_targets(ours)} and {_targets(old)}")
        return [ours, old]

    yield _against(*bench.medians(one_round))


def _load_torch(bench: Bench) -> None:
    """Import PyTorch once without timing it, so that no side is the first to read it from disk."""
    if not find_spec("torch"):
        raise BenchError("this measure needs PyTorch; run 'make bench EXTRAS=dev,torch'")
    bench.command(bench.project(), "torch.version")


def _peer(bench: Bench, file: str, ours: Run) -> Run:
    """Run one of the peer's files on the cases that opmatrix executed, with the same resolved target."""
    project, keys = bench.project(), ("op", "params", "resolved")
    cases = [{key: each[key] for key in keys} for each in ours.records if each["executed"]]
    (project / "cases.json").write_text(json.dumps(cases))
    shutil.copytree(FILES, project / "peer")
    return bench.plain("the peer", project, f"peer/{file}", passing=ours.cases, **_ONE_THREAD)


def _export(bench: Bench) -> str:
    """Lay the release out as its wheel does, and return a PYTHONPATH on which it hides today's code."""
    folder = bench.folder()
    git = subprocess.run(["git", "archive", _RELEASE], cwd=FILES.parents[1], capture_output=True)
    if git.returncode:
        advice = "a shallow clone needs 'git fetch --unshallow'"
        raise BenchError(f"git can't export the commit {_RELEASE}; {advice}: {git.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=git.stdout, check=True)
    for name in ("ops", "matrices"):
        shutil.move(folder / name, folder / "harness/opmatrix")
    compileall.compile_dir(folder / "harness", quiet=1)
    path = os.pathsep.join(filter(None, [str(folder / "harness"), os.environ.get("PYTHONPATH")]))

    # An untimed case compiles pytest's plugins. Its kernel runs in a worker, and checks whose code that has.
    project = bench.project("probe", op="relu", workloads=[{"shape": 1}])
    (project / "ops").mkdir()
    (project / "ops/probe.py").write_text(_PROBE.format(str(folder)))
    bench.matrix(f"commit {_RELEASE}, untimed", project, "--matrix=m", passing=1, PYTHONPATH=path)
    return path


def _targets(run: Run) -> dict[str, bool]:
    """Whether each target executed or compiled any case."""
    worked = {each["target"] for each in run.records if each["executed"] or each["outcome"] == "compiled"}
    return {each["target"]: each["target"] in worked for each in run.records}


def _against(ours: Run, peer: Run) -> str:
    cpu, wall = ours.usage.cpu / peer.usage.cpu, ours.usage.wall / peer.usage.wall
    return f"{ours.name}, against {peer.name}: {cpu:.2f} times the CPU ({wall:.2f} times the wall time)."
