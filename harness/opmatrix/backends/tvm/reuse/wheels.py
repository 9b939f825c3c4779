"""Tells whether an installed file is unchanged from the released wheel that it came from."""

import base64
import hashlib
import importlib.metadata
import os
from collections.abc import Mapping
from functools import cached_property

# The `fingerprint` of each release. A version string proves nothing, since a fork's wheel may have the same.
TVM_RELEASES = {
    "169d937642eb6e7ffd7eeecbcdaa7e9804b99f2fc03c27cbb01fe65dcc2e7c59",  # 0.26.0, AArch64
    "222a28bd001b057f0140ecb0de1fffa43ef3843145493c9f1f3da4cb0cbced56",  # 0.26.0, x86-64
    "8b1ff2f1ada54ae6398837d4fc95fa4e612e035035e40f26584ed7e5ddbfc2b4",  # 0.27.0, AArch64
    "80c5f49c1324f36ebefd791808c0f6e0d95741c6adf0344cefccf263d59f3a45",  # 0.27.0, x86-64
    "fc108f762b954482987df6c636d759425f7c290789d0f6b6652396d59fa039f2",  # 0.27.0.post1, AArch64
    "c24ceaa86fdbbebc43391e2f807f5370fe946e4a79c2ea4a9c5322da75bd640e",  # 0.27.0.post1, x86-64
}


def fingerprint(digests: Mapping[str, str], package: str) -> str:
    """Return one digest of a package's sources and libraries, the same wherever it is installed."""
    lines = sorted(f"{digest} {path.removeprefix(package)}\n" for path, digest in digests.items())
    return hashlib.sha256("".join(lines).encode()).hexdigest()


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
