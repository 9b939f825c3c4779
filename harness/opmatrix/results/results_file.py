"""Writes a results file: JSON Lines, each written whole as soon as it is known."""

import time
from contextlib import suppress
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.results.records import CaseResult, RunEnd, RunHeader, to_json


class ResultsFile:
    def __init__(self, path: Path, start: RunHeader | None) -> None:
        """Opens the file. It holds only the `start` line, if there is one, until `begin` replaces that."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", buffering=1)
        except OSError as error:
            raise InputError(f"can't be written: {error.strerror}", Location(str(path))) from None
        self._path = path
        self.opened_at = time.monotonic()
        self.failure = ""
        """Why a line couldn't be written. No further line is written after that."""
        with suppress(OSError, ImportError):  # `empty_old_results` spares a file that it can't lock
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        self._provisional = start is not None and path.is_file()  # a pipe can't take a line back
        if start and self._provisional:
            self.write(start)

    def close(self) -> None:
        with suppress(OSError):  # `failure` already has this error
            self._file.close()

    def begin(self, header: RunHeader) -> None:
        if self._provisional and not self.failure:
            self._file.seek(0)
            self._file.truncate()
        self.write(header)

    def write(self, line: RunHeader | CaseResult | RunEnd) -> None:
        try:
            if not self.failure:
                self._file.write(to_json(line) + "\n")
        except OSError as error:
            self.failure = f"{self._path}: can't be written: {error.strerror}"
