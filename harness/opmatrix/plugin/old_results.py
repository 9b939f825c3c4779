"""Empties an earlier run's results file at once, so that it can't pass for that of a run which dies early."""

import argparse
import json
import os
import shlex
from contextlib import suppress

import pytest

_OPTION = "--matrix-results"
_ONLY_LISTS = (
    *("--collect-only", "--collectonly", "--co", "--setup-only", "--setup-plan", "--markers"),
    *("--fixtures", "--funcargs", "--fixtures-per-test", "--help", "--version"),
)
_WHOSE = {"version", "mode", "seed", "host", "job", "shard"}
_FIRST_BYTES = b'{"type": "'


def empty_old_results(config: pytest.Config) -> None:
    """pytest calls this as it loads the plugin, when it has read neither our options nor any conftest."""
    with suppress(ValueError, OSError, ImportError, argparse.ArgumentError, SystemExit):
        if options := _options(config):
            _empty(options.path, int(options.attempt) if options.attempt.isdecimal() else 1)


def _options(config: pytest.Config) -> argparse.Namespace | None:
    """The results file and the attempt, unless the run will write no results."""
    configured = config.getini("addopts") if hasattr(config, "known_args_namespace") else []
    given = map(str, config.invocation_params.args)
    words = [*configured, *shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *given]
    if not any(each.startswith((_OPTION, "@")) for each in words):
        return None
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, fromfile_prefix_chars="@"
    )
    parser.add_argument(_OPTION, dest="path")
    parser.add_argument(
        "--matrix-attempt", dest="attempt", default=os.environ.get("GITHUB_RUN_ATTEMPT") or "1"
    )
    parser.add_argument(*_ONLY_LISTS, "-h", "-V", dest="lists", action="store_true")
    parser.add_argument("--cache-show", dest="lists", nargs="?", const=True)
    options, _ = parser.parse_known_args(words)
    return None if options.lists or not os.path.isfile(options.path or "") else options  # noqa: PTH113


def _empty(path: str, attempt: int) -> None:
    """A job's or a shard's file keeps one line that says whose it is, by which a retry can replace it.

    A run locks the file that it writes. That keeps xdist's workers, which have its options, away.
    """
    import fcntl  # here, since Windows has none

    with open(path, "r+b") as file:  # noqa: PTH123
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if file.read(len(_FIRST_BYTES)) != _FIRST_BYTES:
            return
        first = _FIRST_BYTES + file.readline()
        file.seek(0)
        file.truncate()
        whose = {key: value for key, value in json.loads(first).items() if key in _WHOSE}
        if whose.get("job") or whose.get("shard"):
            file.write(f"{json.dumps({'type': 'start', **whose, 'attempt': attempt})}\n".encode())
