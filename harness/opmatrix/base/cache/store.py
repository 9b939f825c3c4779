"""A folder of cache entries, each named by a hash of everything that it was made from.

An entry is renamed into place and carries a checksum, so processes can share the folder without a lock.
"""

import hashlib
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from opmatrix.base.errors import InputError

DEFAULT_SIZE = "1G"
_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")
"""Matches the name of an entry or of its temporary file. No other file is counted or removed."""
_CHECKSUM_BYTES = 32
_BLOCK_BYTES = 4096
_COUNTS_PER_LIMIT = 100
_LEFT_BY_TRIMMING = 0.9


class CacheFile(NamedTuple):
    used: int
    size: int
    path: str


def key_of(*parts: object) -> str:
    """Hash everything that an entry's content depends on into its key. The parts must be JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Store:
    """The cache's folder, which keeps bytes under keys within the size that the user allows."""

    def __init__(self) -> None:
        root = os.environ.get("OPMATRIX_CACHE_DIR") or platformdirs.user_cache_dir("opmatrix")
        self.folder = Path(root).expanduser().absolute() / "entries"
        self.limit = size_limit()
        self._room = 0
        """How many bytes this process may add before it measures the shared folder again."""

    def get(self, key: str) -> bytes | None:
        """Return an entry's content, or `None` if it is missing or damaged."""
        if not self.limit:
            return None
        try:
            stored = (self.folder / key).read_bytes()
        except OSError:
            return None
        checksum, packed = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(key, packed):
            return None
        with suppress(OSError):
            os.utime(self.folder / key)
        return zlib.decompress(packed)

    def put(self, key: str, content: bytes) -> str:
        """Store an entry. Return a message if the disk refuses it, and "" otherwise."""
        if not self.limit:
            return ""
        packed = zlib.compress(content, 1)
        draft = self.folder / f"{key}.{os.urandom(8).hex()}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(key, packed) + packed)
            with suppress(FileNotFoundError):  # another process has trimmed or cleared it already
                draft.replace(self.folder / key)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            return f"can't write in {self.folder}: {error.strerror}"
        self._room -= _on_disk(_CHECKSUM_BYTES + len(packed))
        if self._room < 0:
            self._trim()
        return ""

    def entries(self) -> list[CacheFile]:
        found = []
        with suppress(OSError), os.scandir(self.folder) as files:
            for file in filter(lambda each: _OURS.fullmatch(each.name), files):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    found.append(CacheFile(status.st_mtime_ns, _on_disk(status.st_size), file.path))
        return found

    def clear(self) -> None:
        try:
            for entry in self.entries():
                Path(entry.path).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"can't remove {error.filename}: {error.strerror}") from None

    def _trim(self) -> None:
        """If the folder is over its limit, remove the least recently used entries."""
        entries = sorted(self.entries(), reverse=True)
        total = sum(each.size for each in entries)
        wanted = total if total <= self.limit else self.limit * _LEFT_BY_TRIMMING
        while total > wanted:
            total -= (oldest := entries.pop()).size
            with suppress(OSError):
                Path(oldest.path).unlink()
        self._room = min(self.limit - total, self.limit // _COUNTS_PER_LIMIT)


def _checksum(key: str, packed: bytes) -> bytes:
    """Hash an entry with its key, so that a file under the wrong name also counts as damaged."""
    return hashlib.sha256(key.encode() + packed).digest()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def size_limit() -> int:
    """Return the cache's limit in bytes. A bare number is refused, as the user is unlikely to mean bytes."""
    text = os.environ.get("OPMATRIX_CACHE_SIZE", "").strip() or DEFAULT_SIZE
    if text == "0":
        return 0
    if not (size := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([KMGT])(?:I?B)?", text.upper(), re.ASCII)):
        raise InputError(
            f"OPMATRIX_CACHE_SIZE is {text!r}; give a size such as 500M or 2G, or 0 for no cache"
        )
    return int(float(size[1]) * _UNITS[size[2]])
