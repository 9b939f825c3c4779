"""The version of a native library's file, found without loading it here."""

import functools
import importlib.metadata
import re
from contextlib import suppress
from pathlib import Path

from opmatrix.base.process.worker import START_SECONDS, Worker, WorkerError


def is_onednn(path: str) -> bool:
    return bool(re.match(r"lib(dnnl|mkldnn)[.-]", Path(path).name))


def describe(path: str) -> str:
    file = Path(path).resolve()
    suffix = re.search(r"\.so\.([\d.]+)$", file.name)
    if is_onednn(path):
        own = onednn_at(path)[1]
        return " from ".join(filter(None, (own, _packages().get(file))))
    return _packages().get(file) or (suffix[1] if suffix else "")


@functools.cache
def onednn_at(path: str) -> tuple[str, str]:
    """The file that this name loads, and the version that it reports. Empty if it doesn't load."""
    with (
        Worker("opmatrix.running.diagnosis.probe", environment={"LD_PRELOAD": ""}) as probe,
        suppress(WorkerError),
    ):
        file, version = probe.call("onednn", path, timeout=START_SECONDS)
        return file, version
    return path, ""


@functools.cache
def _packages() -> dict[Path, str]:
    owners: dict[Path, str] = {}
    for each in importlib.metadata.distributions():
        files = re.findall(r"^([^,\n]*\.(?:so[\d.]*|dylib)),", each.read_text("RECORD") or "", re.MULTILINE)
        package = files and f"{each.name} {each.version}"
        owners |= {Path(str(each.locate_file(file))).resolve(): str(package) for file in files}
    return owners
