"""What a command costs, with every process that it starts."""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_REAPER = Path(__file__).with_name("reaper.py")


class BenchError(Exception):
    """A run didn't do its work, so its time would mean nothing."""


class Usage(NamedTuple):
    cpu: float
    """User and system seconds."""
    wall: float
    peak: float
    """The resident megabytes of the largest process."""


def median(usages: Sequence[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*usages, strict=True)))


def meter(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], status: int = 0
) -> tuple[Usage, str]:
    """The usage and the output of a command that must exit with `status`."""
    with tempfile.NamedTemporaryFile("r") as file, tempfile.TemporaryFile("w+", errors="replace") as log:
        reaper = [sys.executable, "-I", "-S", str(_REAPER), file.name, *command]
        subprocess.run(reaper, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        log.seek(0)
        output = log.read()
        found, usage = json.loads(file.read() or "[null, null]")
    if found != status:
        ending = "couldn't be measured" if found is None else f"exited with {found}, not {status}"
        raise BenchError("\n".join([f"{shlex.join(command)} {ending}:", *output.splitlines()[-30:]]))
    return Usage(**usage), output
