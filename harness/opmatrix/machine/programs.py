"""Asks installed programs about themselves."""

import functools
import re
import subprocess
from contextlib import suppress


def output_of(*command: str) -> str:
    """Return what a command prints, or an empty string if it is missing, fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    return ""


@functools.cache
def version_of(program: str) -> str:
    """Return the version that `program --version` prints, or "broken" if it prints none."""
    match = re.search(r"(?:release|version) (\d[\d.]*)", output_of(program, "--version"))
    return match[1] if match else "broken"
