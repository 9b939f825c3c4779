"""The `opmatrix shrink` command, which looks for a simpler case that fails in the same way."""

import argparse
from contextlib import closing
from dataclasses import replace
from typing import Any

from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.commands.arguments import add_emulation, add_exploration, exploring_request
from opmatrix.commands.interrupts import Interrupts
from opmatrix.commands.output import CommandOutput
from opmatrix.commands.shrink.case import Shrinker, Unshrinkable
from opmatrix.commands.shrink.text import shrunk_text
from opmatrix.commands.status import StatusLine
from opmatrix.planning.client import open_planner
from opmatrix.plugin.options import folder, seconds, threads
from opmatrix.plugin.rootdir import find_project
from opmatrix.running.runner import DEFAULT_TIMEOUT, Runner, Settings, Unjudged


def add_options(parser: argparse.ArgumentParser) -> None:
    """Add the options under pytest's spellings too, so that a failure's repeat command can be pasted."""

    def add(name: str, metavar: str, help: str, **settings: Any) -> None:
        parser.add_argument(f"--{name}", f"--matrix-{name}", metavar=metavar, help=help, **settings)

    parser.add_argument("node_id", metavar="NODE_ID", help="matrices/NAME.yaml::CASE")
    parser.add_argument("--check", choices=list(map(str, Check)), metavar="CHECK", help="the failure to keep")
    parser.add_argument(
        "--matrix", metavar="PATH", action="append", default=[], help="the case's matrix file"
    )
    add("target", "SPEC", "a target that the matrix doesn't declare", action="append", default=[])
    add("resolve", "SPEC", "what the case's target must resolve to")
    add_exploration(parser)
    add("threads", "N", "the threads that the kernel may use (default: all cores)", type=threads)
    add("timeout", "SECONDS", "the limit for one run (default 120, more for a large one)", type=seconds)
    add("save", "DIR", "save the smallest failure's arrays in DIR/CASE", type=folder)
    add_emulation(parser)
    parser.set_defaults(locating=[])
    for option, word in (("-c", "--config-file"), ("--rootdir", "--rootdir"), ("-o", "--override-ini")):
        parser.add_argument(
            option,
            dest="locating",
            metavar="VALUE",
            action="append",
            type=f"{word}={{}}".format,
            help="as for pytest",
        )


def shrink(arguments: argparse.Namespace) -> CommandOutput:
    with Interrupts() as interrupts:
        return _shrink(arguments, interrupts)


def _shrink(arguments: argparse.Namespace, interrupts: Interrupts) -> CommandOutput:
    if not arguments.node_id.partition("::")[2]:
        raise InputError("expected a node id: matrices/NAME.yaml::CASE", Location(arguments.node_id))
    project = find_project(arguments.locating)
    request = replace(exploring_request(arguments), ids=(arguments.node_id,), resolve=arguments.resolve)
    with StatusLine("planning") as status, open_planner(project) as planner:
        plan = planner.plan(request)
        planned = next(each for each in plan.cases if arguments.node_id.endswith(f"::{each.case.name}"))
        if (
            planned.status not in {Outcome.RUN, Outcome.EMULATE, Outcome.DUPLICATE}
            or planned.resolved.compile_only
        ):
            return CommandOutput(problems=[f"the case is {planned.status}: {planned.reason}"])
        threads = arguments.threads or plan.host.cores
        settings = Settings(
            request.seed,
            arguments.timeout or DEFAULT_TIMEOUT,
            threads,
            save=arguments.save,
            exact_threads=bool(arguments.threads),
            exact_timeout=bool(arguments.timeout),
        )
        runner = Runner(project, settings)
        with closing(runner.pool):

            def progress(phase: str, detail: str) -> None:
                if interrupts.received:  # something swallowed the signal's exception
                    raise KeyboardInterrupt
                status.show(phase, detail)

            shrinker = Shrinker(planner, runner, planned)
            status.show("running the case")
            try:
                fault = shrinker.first_finding(arguments.check and Check(arguments.check))
                shrunk = shrinker.shrink(fault, progress)
            except (Unjudged, Unshrinkable) as error:
                return CommandOutput(problems=[str(error)])
    lines = shrunk_text(shrunk, request.seed)
    if shrunk.interrupted:
        print(*lines, sep="\n", flush=True)
        raise KeyboardInterrupt
    return CommandOutput(lines)
