"""Reads a results file back, whether or not its run ended."""

import json
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.stored import validated
from opmatrix.results.records import End, Header, Record, Run
from opmatrix.results.results_file import FORMAT_VERSION

_FIRST = ("run", "start")
_START = b'{"type": "run"'


class Unplanned(InputError):
    """The file doesn't even say whose it is."""


def read_results(path: Path, shown: str) -> Run:
    try:
        lines = path.read_bytes().rstrip(b"\0 \r\n").splitlines()  # a machine that lost power may leave NULs
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}", Location(shown)) from None
    header, records, end = None, [], None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = Location(shown, number)
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            if number == len(lines) and (header or _START.startswith(line[: len(_START)])):
                break  # the run was killed as it wrote this line
            fields = None
        kind = fields.get("type") if isinstance(fields, dict) else None
        if kind is None or (header is None and kind not in _FIRST):
            raise InputError("not a line of a results file; write one with --matrix-results", where)
        if kind in _FIRST:
            if header:
                raise InputError("a second run starts here; give each run's file on its own", where)
            if (version := fields.get("version")) != FORMAT_VERSION:
                message = f"this opmatrix reads results format {FORMAT_VERSION}, not {version!r}; upgrade it"
                raise InputError(message, where)
            header = validated(Header, fields, where)
        elif kind == "case":
            records.append(validated(Record, fields | {"line": number}, where))
        elif kind == "end":
            end = validated(End, fields, where)
    if header is None:
        raise Unplanned("the file is empty, or cut off in its first line", Location(shown))
    return Run(shown, header, records, end)
