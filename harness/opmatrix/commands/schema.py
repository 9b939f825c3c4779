"""The `opmatrix schema` command, which prints the JSON Schema of matrix files."""

import argparse

from opmatrix.commands.output import CommandOutput, as_json
from opmatrix.planning.client import open_planner
from opmatrix.plugin.rootdir import find_project


def schema(arguments: argparse.Namespace) -> CommandOutput:
    with open_planner(find_project()) as planner:
        return CommandOutput(as_json(planner.schema()))
