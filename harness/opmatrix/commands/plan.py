"""The `opmatrix plan` command, which shows what would run and why the rest would not."""

import argparse
from dataclasses import replace

from opmatrix.base.errors import InputError
from opmatrix.commands.arguments import add_emulation, add_selection, exploring_request, warn_of_unexplored
from opmatrix.commands.output import CommandOutput
from opmatrix.planning.client import make_plan
from opmatrix.planning.plan import Mode, Shard
from opmatrix.plugin.options import shard
from opmatrix.plugin.rootdir import find_project
from opmatrix.results import listing
from opmatrix.results.account import foreseen_shortfalls


def add_options(parser: argparse.ArgumentParser) -> None:
    add_selection(parser, needs_matrix=False)
    add_emulation(parser)
    parser.add_argument(
        "--job", metavar="NAME", help="the cases of this CI job, on the host that it promises"
    )
    parser.add_argument("--shard", metavar="K/N", type=shard, help="the Kth of N shards, from 1")
    parser.add_argument(
        "--require",
        metavar="SPEC",
        action="append",
        default=[],
        help="exit 1 unless this target would execute; repeats",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="list every case")
    parser.add_argument("--json", action="store_true", help="print every case as JSON")


def plan(arguments: argparse.Namespace) -> CommandOutput:
    if not arguments.matrix and arguments.job is None:
        raise InputError("give --matrix or --job")
    request = replace(
        exploring_request(arguments),
        mode=Mode(arguments.mode),
        required=tuple(arguments.require),
        profile=arguments.host,
        job=arguments.job,
        on_job_host=arguments.host is None,
        shard=arguments.shard and Shard(*arguments.shard),
    )
    made = make_plan(find_project(), request)
    warn_of_unexplored(made)
    lines = listing.plan_json_lines(made) if arguments.json else listing.plan_text(made, arguments.verbose)
    mistakes = dict.fromkeys(each.resolved.mistake for each in made.cases if each.status.active)
    return CommandOutput(lines, [*filter(None, mistakes), *foreseen_shortfalls(made)])
