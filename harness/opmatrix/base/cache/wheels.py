"""Tells whether an installed file is unchanged from the released wheel that it came from."""

import base64
import importlib.metadata
import os
from functools import cached_property


class InstalledWheels:
    """Reads the RECORD files of the wheels on `sys.path`, except those that pip took from a path or a URL."""

    def has(self, path: str, digest: str) -> bool:
        """Whether one of the wheels installed this file with this SHA-256."""
        encoded = base64.urlsafe_b64encode(bytes.fromhex(digest)).rstrip(b"=").decode()
        path = os.path.normpath(path)
        return any(
            path.startswith(folder) and f"{path.removeprefix(folder)},sha256={encoded}" in rows
            for folder, rows in self._rows.items()
        )

    @cached_property
    def _rows(self) -> dict[str, set[str]]:
        """The RECORD rows of each folder that has wheels, without the column of sizes."""
        found: dict[str, set[str]] = {}
        for each in importlib.metadata.distributions():
            if each.read_text("direct_url.json") is None:
                rows = {row.rpartition(",")[0] for row in (each.read_text("RECORD") or "").splitlines()}
                folder = str(each.locate_file(""))
                for spelling in (os.path.normpath(folder), os.path.realpath(folder)):
                    found.setdefault(f"{spelling}/", set()).update(rows)
        return found
