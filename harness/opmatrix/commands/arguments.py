"""Arguments that several subcommands take."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from opmatrix.machine.profiles import PROFILES
from opmatrix.planning.plan import Mode, Plan
from opmatrix.planning.request import Request
from opmatrix.plugin.options import RANDOM, cpu_model, explore, pick_seed, seed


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
        "--mode",
        "--matrix-mode",
        choices=("fast", "full"),
        help="a covering subset, or every case (the default)",
    )
    for mode in Mode:
        parser.add_argument(
            f"--{mode}", dest="mode", action="store_const", const=mode, help=f"short for --mode={mode}"
        )


def add_host(parser: argparse.ArgumentParser) -> None:
    choices = f"a profile ({', '.join(PROFILES)}) or a file from 'opmatrix host --json'"
    parser.add_argument("--host", metavar="PROFILE", help=f"{choices}, in place of this machine")


def add_selection(parser: argparse.ArgumentParser, needs_matrix: bool = True) -> None:
    add_matrices(parser, needs_matrix)
    add_modes(parser)
    parser.add_argument(
        "--target",
        "--matrix-target",
        metavar="SPEC",
        action="append",
        default=[],
        help="in place of the declared targets; repeats",
    )
    add_host(parser)
    add_exploration(parser)


def add_exploration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--explore",
        "--matrix-explore",
        metavar="N",
        type=explore,
        default=0,
        help="add N workloads for each operator, drawn from the seed",
    )
    parser.add_argument(
        "--seed", "--matrix-seed", metavar="N", type=seed, default=0, help="a number (default 0), or random"
    )


def add_emulation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--emulate", "--matrix-emulate", action="store_true", help="under QEMU what the CPU can't run"
    )
    parser.add_argument(
        "--emulate-cpu",
        "--matrix-emulate-cpu",
        metavar="MODEL",
        type=cpu_model,
        help="the same, as this model of QEMU's",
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


def exploring_request(arguments: argparse.Namespace) -> Request:
    """Return the request of a command that has `add_exploration`'s options. It prints a random seed."""
    request = replace(request_of(arguments), seed=pick_seed(arguments.seed), explore=arguments.explore)
    if arguments.seed == RANDOM:
        print(f"opmatrix: seed {request.seed}", file=sys.stderr)
    return request


def warn_of_unexplored(plan: Plan) -> None:
    for each in plan.origin.unexplored:
        print(f"opmatrix: warning: {each}", file=sys.stderr)
