"""The `opmatrix host` command, which describes this machine or a profile."""

import argparse
import sys

from opmatrix.base.errors import InputError
from opmatrix.commands.arguments import add_host
from opmatrix.commands.output import CommandOutput, as_json
from opmatrix.planning.client import open_planner
from opmatrix.plugin.rootdir import find_project
from opmatrix.results import listing


def add_options(parser: argparse.ArgumentParser) -> None:
    add_host(parser)
    parser.add_argument("--json", action="store_true", help="print a profile that --host can read")


def host(arguments: argparse.Namespace) -> CommandOutput:
    project = find_project()
    try:
        with open_planner(project) as planner:
            found = planner.host(arguments.host)
    except InputError as error:  # a fault in the project's files must not hide the machine
        with open_planner(project, with_ops=False) as planner:
            found = planner.host(arguments.host)
        print(f"opmatrix: warning: the project's own backends weren't asked: {error}", file=sys.stderr)
    return CommandOutput(as_json(listing.host_json(found)) if arguments.json else listing.host_text(found))
