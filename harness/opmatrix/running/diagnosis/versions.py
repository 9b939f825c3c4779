"""Finds the version of a native library's file without loading it."""

import functools
import importlib.metadata
import re
from pathlib import Path


def describe(path: str, own: str) -> str:
    """Describe a library's version from `own`, which its backend reported, and from its package.

    If neither is known, the version is taken from the file's name.
    """
    file = Path(path).resolve()
    suffix = re.search(r"\.so\.([\d.]+)$", file.name)
    return " from ".join(filter(None, (own, _packages().get(file)))) or (suffix[1] if suffix else "")


@functools.cache
def _packages() -> dict[Path, str]:
    owners: dict[Path, str] = {}
    for each in importlib.metadata.distributions():
        files = re.findall(r"^([^,\n]*\.(?:so[\d.]*|dylib)),", each.read_text("RECORD") or "", re.MULTILINE)
        package = files and f"{each.name} {each.version}"
        owners |= {Path(str(each.locate_file(file))).resolve(): str(package) for file in files}
    return owners
