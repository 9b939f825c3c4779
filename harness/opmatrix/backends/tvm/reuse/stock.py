"""Decides whether a process that compiles with TVM is stock, which also needs a known release of TVM."""

import hashlib
import importlib.metadata
import os
from collections.abc import Iterator, Mapping

from opmatrix.backends.tvm.reuse import loaded
from opmatrix.backends.tvm.toolchain.files import package_folders
from opmatrix.toolkit import OutsiderWatch, code_under

# These variables bring in headers that no key covers.
_FOR_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH")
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


class TvmWatch(OutsiderWatch):
    def first_for(self, kind: str) -> str:
        """Name an outsider that may take part in a compile for this kind of target, or return ""."""
        return self.first(_FOR_NVCC if kind == "cuda" else ())

    def in_installation(self) -> Iterator[str]:
        for folder in package_folders("tvm"):
            digests = {path: self.digest(path) for path in code_under(folder)}
            if fingerprint(digests, folder) not in TVM_RELEASES:
                yield f"the TVM in {folder}, which is not a release that opmatrix knows"
            self.cleared |= {*digests, *map(os.path.realpath, (each for each in digests if ".so" in each))}
        for plugin in importlib.metadata.entry_points(group="tvm.backends"):
            yield f"TVM's plugin {plugin.value}"
        yield from super().in_installation()

    def libraries(self) -> set[str]:
        """TVM's own libraries. System libraries don't count, as `Compiler.witness` covers them."""
        return {each for each in loaded.library_files() if each.rpartition("/")[2].startswith("libtvm")}
