"""Lists the files of the TVM that would be imported. They identify a fork, whose version string doesn't."""

import importlib.util
import os
from pathlib import Path

from opmatrix.toolkit import code_under

_LIBRARY_FOLDERS = ("../../build/lib", "../../lib")
"""The folders in which TVM looks for its libraries in a source tree, relative to its package."""


def tvm_files() -> list[str]:
    """Return the sources and libraries of TVM and TVM-FFI, without importing either."""
    packages = package_folders("tvm")
    places = [Path(package, place) for package in packages for place in _LIBRARY_FOLDERS]
    places += map(Path, filter(None, [os.environ.get("TVM_LIBRARY_PATH")]))
    outside = [str(file) for place in places for file in sorted(place.glob("libtvm*"))]
    return [*code_under(*packages, *package_folders("tvm_ffi")), *outside]


def package_folders(package: str) -> list[str]:
    """Return the folders from which a package would be imported. There are none if it isn't installed."""
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec and spec.origin else []
