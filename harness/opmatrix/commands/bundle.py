"""The `opmatrix bundle` command, which compiles a plan's kernels into one file."""

import argparse
from contextlib import closing
from dataclasses import replace
from functools import partial

from opmatrix.commands.arguments import add_selection, exploring_request, warn_of_unexplored
from opmatrix.commands.output import CommandOutput
from opmatrix.commands.pack import pack
from opmatrix.commands.status import StatusLine
from opmatrix.planning.client import make_plan
from opmatrix.planning.plan import Mode
from opmatrix.plugin.options import file, seconds
from opmatrix.plugin.rootdir import find_project
from opmatrix.results.summary import counted
from opmatrix.running.runner import DEFAULT_TIMEOUT, Runner, Settings


def add_options(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.set_defaults(emulate=False, emulate_cpu="")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=file, required=True, help="the bundle to write"
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        help="for one kernel (default 120)",
    )


def bundle(arguments: argparse.Namespace) -> CommandOutput:
    project, path = find_project(), arguments.output
    request = replace(
        exploring_request(arguments), mode=Mode(arguments.mode), profile=arguments.host, packing=True
    )
    with StatusLine("planning") as status:
        made = make_plan(project, request)
        runner = Runner(project, Settings(timeout=arguments.timeout))
        with closing(runner.pool):
            progress = partial(status.count, "packing", "{} of {} cases", "writing the bundle")
            packing = pack(made, project, runner, path, progress)
    warn_of_unexplored(made)
    lines = [f"{target}: packed {counted(count, 'case')}" for target, count in packing.packed.items()]
    lines += [
        f"{target}: left out {counted(count, 'case')}: {why}"
        for (target, why), count in packing.left_out.items()
    ]
    if packing.failures:
        return CommandOutput(lines, [*packing.failures, f"{path} wasn't written"])
    return CommandOutput([*lines, "", f"wrote {path} ({path.stat().st_size / 1e6:.3g} MB)"])
