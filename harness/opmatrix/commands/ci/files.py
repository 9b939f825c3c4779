"""Writes a generated file, or compares it with the one that is committed."""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.stored import write_whole
from opmatrix.commands.ci.pipeline import MARK


@dataclass(frozen=True)
class GeneratedFile:
    path: Path

    @property
    def shown(self) -> str:
        return os.path.relpath(self.path)

    def read(self) -> str | None:
        """Return the file's text with Unix line ends, or `None` if there is no such file."""
        try:
            return self.path.read_text("utf-8-sig", errors="replace") if self.path.exists() else None
        except OSError as error:
            raise InputError(f"can't be read: {error.strerror}", Location(self.shown)) from None

    def is_generated(self) -> bool:
        return MARK in (self.read() or "").partition("\n")[0]

    def changes(self, text: str) -> list[str]:
        old, new = (self.read() or "").split("\n"), text.split("\n")
        return list(difflib.unified_diff(old, new, self.shown, "from the jobs file", n=1, lineterm=""))

    def refuse_if_hand_written(self) -> None:
        if self.read() and not self.is_generated():
            message = (
                "opmatrix didn't write this file, and leaves it alone; move it, or use 'opmatrix ci json'"
            )
            raise InputError(message, Location(self.shown))

    def write(self, text: str) -> None:
        write_whole(self.path, self.shown, text)
