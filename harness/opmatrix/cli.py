"""The `opmatrix` command."""

import argparse
import importlib.metadata
import json
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from opmatrix.errors import InputError
from opmatrix.host.detect import open_host
from opmatrix.host.profiles import PROFILES
from opmatrix.plan.model import Mode
from opmatrix.planner.client import make_plan, make_schema
from opmatrix.planner.request import Request
from opmatrix.plugin.rootdir import find_project
from opmatrix.report import listing
from opmatrix.report.account import foreseen_shortfalls

_BAD_INPUT = 4
_HOST_HELP = (
    f"a profile ({', '.join(PROFILES)}) or a file from 'opmatrix host --json', in place of this machine"
)


class _Result(NamedTuple):
    lines: Sequence[str]
    problems: Sequence[str] = ()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_BAD_INPUT, f"{self.format_usage()}{self.prog}: error: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        result: _Result = arguments.command(arguments)
    except InputError as error:
        print(f"opmatrix: error: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    try:
        print("\n".join(result.lines), flush=True)
    except BrokenPipeError:  # `| head` is no error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
    for problem in result.problems:
        print(f"opmatrix: {problem}", file=sys.stderr)
    return 1 if result.problems else 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="opmatrix", description="Run matrices with 'pytest --matrix=NAME'; inspect them here."
    )
    parser.add_argument(
        "--version", action="version", version=f"opmatrix {importlib.metadata.version('opmatrix')}"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    host = commands.add_parser("host", help="show what this machine has", allow_abbrev=False)
    host.set_defaults(command=_host)
    host.add_argument("--host", metavar="PROFILE", help=_HOST_HELP)
    host.add_argument("--json", action="store_true", help="print a profile that --host can read")

    plan = commands.add_parser(
        "plan", help="show what would run, and why the rest would not", allow_abbrev=False
    )
    plan.set_defaults(command=_plan, mode="full")
    plan.add_argument(
        "--matrix", metavar="NAME", action="append", required=True, help="a name, a path or 'all'; repeats"
    )
    plan.add_argument(
        "--mode", choices=("fast", "full"), help="a covering subset, or every case (the default)"
    )
    for mode in Mode:
        plan.add_argument(
            f"--{mode}", dest="mode", action="store_const", const=mode, help=f"short for --mode={mode}"
        )
    plan.add_argument(
        "--target",
        metavar="SPEC",
        action="append",
        default=[],
        help="in place of the declared targets; repeats",
    )
    plan.add_argument(
        "--require",
        metavar="SPEC",
        action="append",
        default=[],
        help="exit 1 unless this target would execute; repeats",
    )
    plan.add_argument("--host", metavar="PROFILE", help=_HOST_HELP)
    plan.add_argument("-v", "--verbose", action="store_true", help="list every case")
    plan.add_argument("--json", action="store_true", help="print every case as JSON")

    schema = commands.add_parser(
        "schema", help="print the JSON Schema of matrices, with this project's operators"
    )
    schema.set_defaults(command=_schema)
    return parser


def _host(arguments: argparse.Namespace) -> _Result:
    sys.path[:] = find_project().python_path  # pytest's `pythonpath` may choose the TVM
    with open_host(arguments.host) as (host, _):
        return _Result(_json(listing.host_json(host)) if arguments.json else listing.host_text(host))


def _plan(arguments: argparse.Namespace) -> _Result:
    request = Request(
        cwd=Path.cwd(),
        option_prefix="--",
        matrices=tuple(arguments.matrix),
        mode=Mode(arguments.mode),
        targets=tuple(arguments.target),
        required=tuple(arguments.require),
        profile=arguments.host,
    )
    plan = make_plan(find_project(), request)
    lines = _json(listing.plan_json(plan)) if arguments.json else listing.plan_text(plan, arguments.verbose)
    return _Result(lines, foreseen_shortfalls(plan))


def _schema(arguments: argparse.Namespace) -> _Result:
    return _Result(_json(make_schema(find_project())))


def _json(document: object) -> list[str]:
    return [json.dumps(document, indent=2)]
