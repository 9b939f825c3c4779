"""Empties an earlier run's results file at once, so that a run which dies early doesn't seem to own it."""

import argparse
import json
import os
import shlex
from contextlib import suppress

import pytest

from opmatrix.plugin.options import ATTEMPT_OPTION, LISTING_OPTIONS, RESULTS_OPTION, attempt_number

_FIRST_BYTES = b'{"type": "'


def empty_old_results(config: pytest.Config) -> None:
    """Runs as pytest loads the plugin, before pytest has parsed our options or read any conftest."""
    with suppress(ValueError, OSError, ImportError, argparse.ArgumentError, SystemExit):
        if options := _options(config):
            _empty(options.path, attempt_number(options.attempt))


def _options(config: pytest.Config) -> argparse.Namespace | None:
    """Finds the results file and the attempt in the arguments, if the run is going to overwrite a file."""
    configured = config.getini("addopts") if hasattr(config, "known_args_namespace") else []
    given = map(str, config.invocation_params.args)
    words = [*configured, *shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *given]
    if not any(each.startswith((RESULTS_OPTION, "@")) for each in words):
        return None
    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, exit_on_error=False, fromfile_prefix_chars="@"
    )
    parser.add_argument(RESULTS_OPTION, dest="path")
    parser.add_argument(ATTEMPT_OPTION, dest="attempt")
    for spellings in LISTING_OPTIONS.values():
        parser.add_argument(*spellings, dest="lists", nargs="?", const=True)
    options, _ = parser.parse_known_args(words)
    return None if options.lists or not os.path.isfile(options.path or "") else options  # noqa: PTH113


def _empty(path: str, attempt: int) -> None:
    """Empties a results file. A job's or a shard's keeps a `start` line, so that a retry can replace it.

    A run locks the file that it writes. That stops xdist's workers, which get the same options, here.
    """
    import fcntl  # here, since Windows has none

    from opmatrix.results.records import RunHeader, to_json  # here, since every pytest run imports this file

    with open(path, "r+b") as file:  # noqa: PTH123
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if file.read(len(_FIRST_BYTES)) != _FIRST_BYTES:
            return
        first = _FIRST_BYTES + file.readline()
        file.seek(0)
        file.truncate()
        old = json.loads(first)
        kept = {key: old.get(key) for key in ("version", "mode", "seed", "host", "job", "shard")}
        if kept["job"] or kept["shard"]:
            file.write(f"{to_json(RunHeader(type='start', attempt=attempt, **kept))}\n".encode())
