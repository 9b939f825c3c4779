"""The files of the TVM that would be imported. A rebuilt fork keeps its version string, so these name it."""

import importlib.util
import os
from pathlib import Path

_LIBRARY_FOLDERS = ("../../build/lib", "../../lib")
"""Where TVM looks in a source tree, from its package."""


def tvm_files() -> list[str]:
    """It imports nothing."""
    packages = package_folders("tvm")
    places = [Path(package, place) for package in packages for place in _LIBRARY_FOLDERS]
    places += map(Path, filter(None, [os.environ.get("TVM_LIBRARY_PATH")]))
    outside = [str(file) for place in places for file in sorted(place.glob("libtvm*"))]
    return [*code_under(*packages, *package_folders("tvm_ffi")), *outside]


def code_under(*folders: str) -> list[str]:
    """Python sources and native libraries."""
    found = []
    for root in folders:
        for folder, subfolders, names in os.walk(root, followlinks=True):
            subfolders[:] = [
                each for each in subfolders if each not in {"__pycache__", "include", "3rdparty"}
            ]
            found += [f"{folder}/{each}" for each in names if each.endswith((".py", ".so", ".dylib"))]
    return sorted(found)


def package_folders(package: str) -> list[str]:
    """Where a package would be imported from. Empty if it isn't installed."""
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec and spec.origin else []
