"""Tells a file's format from its content, and calls that format's reader."""

import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path

from opmatrix.base.errors import InputError, Location, located
from opmatrix.base.process.worker import Worker, WorkerError
from opmatrix.commands.importing.layer import Source
from opmatrix.commands.importing.onednn.batch import read_batch
from opmatrix.commands.importing.onednn.log import MARK, read_log
from opmatrix.commands.importing.torch.archive import read_archive

_COMMENT = re.compile(r"\s*#(?![\d#])")
"""Matches a batch file's comment, which may quote a log. It skips `#12`, Docker's prefix for a real log."""


def read_source(path: Path, sizes: Mapping[str, int], driver: str) -> Source:
    with located(Location(str(path))):
        try:
            return _read(path, sizes, driver)
        except OSError as error:
            where = Location(str(error.filename or path))
            raise InputError(f"can't be read: {error.strerror}", where) from None


def _read(path: Path, sizes: Mapping[str, int], driver: str) -> Source:
    if path.exists() and not path.is_file():
        raise InputError("expected a file, and not a folder or a pipe")
    with path.open("rb") as file:
        start = file.read(1024)
    if start.startswith(b"PK\3\4") or path.suffix.lower() == ".pt2":
        return read_archive(path, sizes)
    if path.suffix.lower() == ".onnx" or re.match(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]", start):
        return _read_onnx(path, sizes)
    # A carriage return, as from a progress bar, doesn't end a line, so that line numbers agree with grep's.
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as lines:
        if any(MARK.search(line) and not _COMMENT.match(line) for line in lines):
            lines.seek(0)
            return read_log(lines)
    if b"\0" in start:
        raise InputError("this is no ONNX model, .pt2 archive or UTF-8 text; unpack it, or save it as UTF-8")
    return read_batch(path, driver)


def _read_onnx(path: Path, sizes: Mapping[str, int]) -> Source:
    if not importlib.util.find_spec("onnx"):
        raise InputError("reading an ONNX model needs the onnx package; run 'pip install onnx'")
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    with Worker("opmatrix.commands.importing.onnx.model", environment=environment) as worker:
        try:
            source: Source = worker.call("read_model", path, sizes, timeout=None)
        except WorkerError as error:
            raise InputError(f"the onnx package can't read this model: {error}") from None
    return source
