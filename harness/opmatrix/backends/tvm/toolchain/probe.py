"""Asks TVM and LLVM about targets, CPUs and features. This imports TVM, so only a worker loads it."""

import json
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi
from tvm.target import Target, TargetKind, codegen


def describe() -> dict[str, Any]:
    llvm = codegen.llvm_version_major(allow_none=True)
    host_features = tvm_ffi.get_global_func("tvm.codegen.llvm.GetHostCPUFeatures", allow_missing=True)
    return {
        "tvm": str(tvm.__version__),
        "llvm": str(llvm or ""),
        "archs": _names(codegen.llvm_get_targets()) if llvm else [],
        "host_cpu": str(codegen.llvm_get_system_cpu()) if llvm else "",
        "host_features": _names(name for name, on in host_features().items() if on) if host_features else [],
        "tags": _names(tvm.target.list_tags() or ()),
        "cuda_runtime": any(runtime_library().parent.glob("libtvm_runtime_cuda.*")),
        "gpu_api": hasattr(tvm, "sym"),
        "options": {
            str(kind): {str(name): str(type_) for name, type_ in TargetKind.options_from_name(kind).items()}
            for kind in Target.list_kinds()
        },
    }


def tag(name: str) -> dict[str, Any]:
    options = json.loads(str(Target(name)))
    return {key: value for key, value in options.items() if key not in {"tag", "host"} and "." not in key}


def cpus(triple: str) -> list[str]:
    """List LLVM's CPUs for a triple. Aliases such as `apple-m1` are missing, but `is_cpu` knows them."""
    return _names(codegen.llvm_get_cpu_archlist(Target({"kind": "llvm", "mtriple": triple})))


def is_cpu(triple: str, cpu: str) -> bool:
    return bool(codegen.llvm_is_valid_cpu(cpu, triple))


def features(triple: str, cpu: str, attributes: list[str]) -> list[str]:
    chosen = Target({"kind": "llvm", "mtriple": triple, "mcpu": cpu or "generic", "mattr": attributes})
    return _names(codegen.llvm_get_cpu_features(chosen))


def all_features(triple: str) -> list[str]:
    return _names({name for cpu in cpus(triple) for name in features(triple, cpu, [])})


def runtime_library() -> Path:
    return Path(tvm.base._LOADED_LIBS["tvm_runtime"]._name)


def _names(values: Any) -> list[str]:
    return sorted(map(str, values))
