"""Arguments that several subcommands take."""

import argparse
import os
from pathlib import Path

from opmatrix.planning.plan import Mode
from opmatrix.planning.request import Request


def add_matrices(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--matrix",
        metavar="NAME",
        action="append",
        default=[],
        required=required,
        help="a name, a path or 'all'; repeats",
    )


def add_modes(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(mode="full")
    parser.add_argument(
        "--mode", choices=("fast", "full"), help="a covering subset, or every case (the default)"
    )
    for mode in Mode:
        parser.add_argument(
            f"--{mode}", dest="mode", action="store_const", const=mode, help=f"short for --mode={mode}"
        )


def absolute(text: str) -> Path:
    return Path(os.path.abspath(text))  # noqa: PTH100 - Path's own keeps '..', or follows links


def request_of(arguments: argparse.Namespace) -> Request:
    return Request(
        cwd=Path.cwd(),
        option_prefix="--",
        matrices=tuple(arguments.matrix),
        targets=tuple(arguments.target),
        emulate=arguments.emulate,
        emulated_cpu=arguments.emulate_cpu or "",
    )
