"""The `opmatrix init` command, which writes the example into a new or an existing project."""

import argparse
import os
from pathlib import Path

from opmatrix.commands import starter
from opmatrix.commands.output import CommandOutput
from opmatrix.plugin.options import folder
from opmatrix.plugin.rootdir import project_to_start, rootdir_of


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", type=folder, help="the default is the current one")


def init(arguments: argparse.Namespace) -> CommandOutput:
    folder = Path(os.path.normpath(arguments.folder))
    # A pytest.ini of its own would cut the folder's tests off from the settings and conftests above it.
    occupied = starter.may_hold_tests(folder)
    root = rootdir_of(folder) if occupied else folder
    project, has_ini = project_to_start(root)
    paths = starter.start_project(project, has_ini, run_by_default=not occupied)
    lines = [f"wrote {project.show(path)}" for path in paths]
    if root != folder.resolve() and root != folder:
        lines.insert(0, f"{folder} is part of the pytest project in {root}, so the example goes there.")
    there = "" if folder == Path.cwd() else f" in {folder}"
    return CommandOutput([*lines, "", f"Run it{there} with: pytest --matrix={starter.MATRIX}"])
