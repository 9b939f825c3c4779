"""The `opmatrix` command."""

import os
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console

from opmatrix.base.errors import InputError
from opmatrix.base.styled import BAD, Styled, painted
from opmatrix.commands.output import CommandOutput
from opmatrix.commands.parser import BAD_INPUT, make_parser
from opmatrix.planning.jobs.model import Unfit


def main(argv: Sequence[str] | None = None) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = make_parser().parse_args(argv)
    try:
        return _show(arguments.command(arguments))
    except InputError as error:
        _write([Styled("opmatrix: ", ("error:", BAD), f" {error}")], sys.stderr)
        return 1 if isinstance(error, Unfit) else BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _show(result: CommandOutput) -> int:
    try:
        _write(result.lines, sys.stdout)
    except BrokenPipeError:  # `| head` is no error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
    _write((Styled(("opmatrix:", BAD), f" {each}") for each in result.problems), sys.stderr)
    return 1 if result.problems else 0


def _write(lines: Iterable[str], stream: TextIO) -> None:
    """Writes lines, in colour if rich finds that the stream and the environment ask for it."""
    console = Console(file=stream)
    coloured = console.color_system and not console.no_color
    stream.writelines(f"{painted(line) if coloured else line}\n" for line in lines)
    stream.flush()
