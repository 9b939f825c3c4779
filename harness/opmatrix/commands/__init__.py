"""The `opmatrix` command."""

import os
import signal
import sys
from collections.abc import Sequence

from opmatrix.base.errors import InputError
from opmatrix.commands.output import CommandOutput
from opmatrix.commands.parser import BAD_INPUT, make_parser
from opmatrix.planning.jobs.model import Unfit


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        return _show(arguments.command(arguments))
    except InputError as error:
        print(f"opmatrix: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, Unfit) else BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _show(result: CommandOutput) -> int:
    try:
        sys.stdout.writelines(f"{line}\n" for line in result.lines)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` is no error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
    for problem in result.problems:
        print(f"opmatrix: {problem}", file=sys.stderr)
    return 1 if result.problems else 0
