"""The measure of the pytest commands that people run every day."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from bench.runs import NO_CONDITIONS, Bench


class Command(NamedTuple):
    options: str
    conditions: bool = False
    """Whether a further warm run without conditions shows what they cost."""
    ops: str = ""
    """A file for the project's `ops/`."""
    needs_gpu: bool = False
    """Whether the run is red on a host that can only compile its cases."""


_ARM = "--matrix-target='llvm -device=arm_cpu' --matrix-emulate"
COMMANDS = [
    Command("--matrix=conv2d", conditions=True),
    Command("--matrix=conv2d -n2"),
    Command("--matrix=conv2d --matrix-target=llvm", conditions=True),
    Command("--matrix=conv2d --matrix-target=llvm", ops="own_conv2d.py"),
    Command(f"--matrix=conv2d {_ARM}"),
    Command("--matrix=conv2d --matrix-target=opencl"),
    Command("--matrix=conv2d --matrix-target=cuda", needs_gpu=True),
    Command("--matrix=conv2d --matrix-target=mkl"),
    Command("--matrix=conv2d --matrix-target=onednn"),
    Command("--matrix=bf16 --matrix-target=llvm"),
    Command(f"--matrix=bf16 {_ARM}"),
    Command("--matrix=float --matrix-target=onnxruntime", conditions=True),
    Command("--matrix=float --matrix-target=onednn", conditions=True),
    Command("--matrix=float --matrix-target=torch", conditions=True),
]


def everyday(bench: Bench) -> Iterator[str]:
    """Each figure is from one run, since there are so many."""
    for command in COMMANDS:
        project, cache = bench.project(ops=command.ops), bench.folder()
        name = f"`{command.options} --fast`" + " with the schedule in `ops/`" * bool(command.ops)
        options = *shlex.split(command.options), "--fast"
        status = int(command.needs_gpu and all(it["status"] != "run" for it in bench.plan(project, *options)))
        _, warm = map(bench.keep, bench.empty_and_warm(name, project, *options, cache=cache, status=status))
        if command.conditions:
            title = f"{name}, warm cache, no conditions"
            bare = bench.keep(bench.matrix(title, project, *options, NO_CONDITIONS, cache=cache))
            yield f"Conditions add {warm.cpu / bare.cpu - 1:.0%} to the CPU time of a warm {name}."
