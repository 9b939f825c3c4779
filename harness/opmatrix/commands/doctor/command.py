"""The `opmatrix doctor` command, which tries each target and reports what is wrong with it."""

import argparse

from opmatrix.commands.arguments import add_emulation, request_of
from opmatrix.commands.doctor.examine import examine
from opmatrix.commands.doctor.text import checkup_json, checkup_text
from opmatrix.commands.output import CommandOutput, as_json
from opmatrix.plugin.options import command, seconds
from opmatrix.plugin.rootdir import find_project
from opmatrix.running.runner import Settings


def add_options(parser: argparse.ArgumentParser) -> None:
    for name, metavar, summary in (
        ("--matrix", "NAME", "try this matrix's targets; repeats"),
        ("--target", "SPEC", "try this target, which must be available; repeats"),
    ):
        parser.add_argument(name, metavar=metavar, action="append", default=[], help=summary)
    add_emulation(parser)
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=seconds, default=30, help="for one case (default 30)"
    )
    parser.add_argument(
        "--wrapper", metavar="COMMAND", type=command, default=(), help="run the kernels under it"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def doctor(arguments: argparse.Namespace) -> CommandOutput:
    project = find_project()
    settings = Settings(timeout=arguments.timeout, wrapper=arguments.wrapper, cached=False)
    checkup = examine(project, request_of(arguments), settings)
    return CommandOutput(
        as_json(checkup_json(checkup)) if arguments.json else checkup_text(checkup), checkup.problems
    )
