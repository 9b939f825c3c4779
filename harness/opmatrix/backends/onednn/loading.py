"""Opens the right copy of oneDNN, or says which outdated copy shadows it."""

import ctypes
import re
from ctypes import POINTER, c_int
from pathlib import Path

from opmatrix import Broken
from opmatrix.backends.onednn.runtime import Runtime
from opmatrix.backends.onednn.stale import ONEDNN
from opmatrix.toolkit import Copy, bind, intruder, open_library, provider

# dnnl_cpu_isa_t
_ISAS = {
    "sse41": 0x1,
    "avx": 0x3,
    "avx2": 0x7,
    "avx2_vnni": 0xF,
    "avx2_vnni_2": 0x1F,
    "avx512_core": 0x27,
    "avx512_core_vnni": 0x67,
    "avx512_core_bf16": 0xE7,
    "avx512_core_fp16": 0x1EF,
    "avx512_core_amx": 0xFEF,
    "avx512_core_amx_fp16": 0x1FEF,
}
_INSTALL = "run 'pip install onednn-cpu-gomp'"


def open_runtime(isa: str) -> Runtime:
    dll, copy = open_library(ONEDNN)
    version, file = read_version(dll), provider("dnnl_version", dll)
    # oneDNN calls its own exported functions through the global scope, so another copy there takes over.
    if (other := provider("dnnl_version")) and other != file:
        raise _stale(read_version(ctypes.CDLL(None)), other, *intruder("dnnl_version"))
    if int(version.partition(".")[0]) < 3:
        raise _stale(version, file, f"{copy.source} as {copy.path}", _remedy(copy))
    if isa:
        _cap(dll, isa, version)
    return Runtime(dll, version)


def read_version(dll: ctypes.CDLL) -> str:
    """Read the version. `dnnl_version_t` has started with the same three numbers in every release."""
    return ".".join(map(str, bind(dll, "dnnl_version", [], POINTER(c_int))()[:3]))


def _stale(version: str, file: Path | None, cause: str, remedy: str) -> Broken:
    files = ((copy, Path(copy.path).resolve()) for copy in ONEDNN.copies())
    wanted = [copy for copy, real in files if real != file and not re.search(r"\.so\.[0-2]\b", real.name)]
    found = f"stale oneDNN {version} at {file}, brought in by {cause}"
    if wanted:
        return Broken(f"{found}, shadows {wanted[0].path} from {wanted[0].source}; {remedy}")
    return Broken(f"{found}, and there is no oneDNN 3; {remedy}, and {_INSTALL}")


def _remedy(copy: Copy) -> str:
    if copy.source.endswith("LIBRARY_PATH"):
        return f"take {Path(copy.path).parent} off {copy.source}"
    return "remove it"


def _cap(dll: ctypes.CDLL, isa: str, version: str) -> None:
    """Cap oneDNN's instructions. This overrides ONEDNN_MAX_CPU_ISA, but fails once oneDNN has been used."""
    refused = bind(dll, "dnnl_set_max_cpu_isa", [c_int])(_ISAS[isa])
    effective = bind(dll, "dnnl_get_effective_cpu_isa", [])()
    if effective != _ISAS[isa]:
        name = next((name for name, value in _ISAS.items() if value == effective), f"{effective:#x}")
        cause = (
            "it refused the cap, because something has used it already or it was built without that option"
            if refused
            else "this build or this machine has no more"
        )
        raise Broken(f"oneDNN {version} at {dll._name} uses {name}, not {isa}: {cause}; use -isa={name}")
