"""Calls a `tvm_kernel` and checks the IRModule that it returns, for every kind of TVM target."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import tvm

from opmatrix import Params, Source, Target, Unsupported, WrongSignature
from opmatrix.backends.tvm.relax import without_relax
from opmatrix.backends.tvm.reuse.compiler import Unsure
from opmatrix.backends.tvm.targets.spelling import as_config
from opmatrix.toolkit import anonymous_file, arguments_of


class Scheduled(NamedTuple):
    module: Any
    entry: str
    """The function that takes the inputs and the outputs."""
    target: Any


def versions() -> dict[str, str]:
    return {"tvm": str(tvm.__version__), "llvm": str(tvm.target.codegen.llvm_version_major(allow_none=True))}


@contextmanager
def scheduled(source: Source) -> Iterator[Scheduled]:
    """Call the kernel and yield its module. Inside the block, the case's target is TVM's current one."""
    with tvm_target(source.resolved.target) as target:
        module, entry = _module(without_relax(source.call(target), source.params, target))
        source.keep("kernel.tir.py", module.script)
        _check_signature(module[entry], source.params)
        if source.for_any_kind and source.resolved.target.kind != "llvm" and "Idx." not in module.script():
            raise Unsupported("the project's kernel binds no threads; if it is for CPUs, add kinds='llvm'")
        yield Scheduled(module, entry, target)


def compile_for_cpu(source: Source) -> tuple[Any, str]:
    """Compile the kernel, and return TVM's executable and the name of its entry function."""
    with scheduled(source) as (module, entry, target):
        executable = tvm.compile(module, target=target)
    source.keep("kernel.ll", lambda: str(executable.mod.inspect_source("ll")))
    source.keep("kernel.s", lambda: str(executable.mod.inspect_source("asm")))
    return executable, entry


def object_code(executable: Any) -> bytes:
    """Return the executable's object file. It is written to memory, since LLVM aborts on a full disk."""
    with os.fdopen(anonymous_file(), "rb") as file:
        executable.mod.write_to_file(f"/dev/fd/{file.fileno()}", "o")
        file.seek(0)
        return file.read()


def llvm_ir(executable: Any) -> str:
    """Return the LLVM IR as a cache key. It determines the machine code, as it includes the target."""
    if executable.mod.kind != "llvm":
        raise Unsure(f"TVM gives a module of the kind {executable.mod.kind!r}, which has no LLVM IR")
    text = str(executable.mod.inspect_source("ll"))
    if ".incbin" in text or ".include" in text:
        raise Unsure("a kernel's inline assembly reads a file")
    # TVM names each buffer's alias class after an address in this process. Number them instead.
    numbers: dict[str, int] = {}
    return re.sub(r'!"0x[0-9a-f]+', lambda name: f'!"0x{numbers.setdefault(name[0], len(numbers))}', text)


def tvm_target(target: Target) -> Any:
    return tvm.target.Target(as_config(target, tvm.target.TargetKind.options_from_name(target.kind)))


def _module(built: object) -> tuple[Any, str]:
    """Return a kernel's result as an IRModule, with the name of the function to call."""
    module: Any = built
    if isinstance(module, tvm.tirx.PrimFunc):
        module = tvm.IRModule({"main": module.with_attr("global_symbol", "main")})
    if not isinstance(module, tvm.IRModule):
        raise TypeError(
            f"a tvm_kernel returns a PrimFunc, a Relax function or an IRModule, not {type(built).__name__}"
        )
    names = [str(name.name_hint) for name in module.get_global_vars()]
    entry = names[0] if len(names) == 1 else "main"
    if entry not in names or not isinstance(module[entry], tvm.tirx.PrimFunc):
        found = ", ".join(f"the {type(module[name]).__name__} {name}" for name in names) or "nothing"
        raise TypeError(f"the IRModule needs a PrimFunc or a Relax function called main; it has {found}")
    module = module.clone()
    module[entry] = module[entry].with_attr("global_symbol", entry)
    return module, entry


def _check_signature(function: Any, params: Params) -> None:
    """Check a PrimFunc's tensors. TVM's own check at the call doesn't say what the operator expects."""
    tensors = {name: each.stored for name, each in arguments_of(params).items()}
    if len(function.params) != len(tensors):
        raise WrongSignature(
            f"the PrimFunc takes {len(function.params)} tensors, expected {', '.join(tensors)}"
        )
    for (name, tensor), buffer in zip(tensors.items(), function.params, strict=True):
        extents = getattr(buffer, "shape", None)
        if extents is None or not all(isinstance(each, tvm.tirx.IntImm) for each in extents):
            continue
        if (shape := tuple(map(int, extents))) != tensor.shape:
            raise WrongSignature(f"{name} has the shape {shape}, expected {tensor.shape}")
        if str(buffer.dtype) != tensor.dtype:
            raise WrongSignature(f"{name} has the dtype {buffer.dtype}, expected {tensor.dtype}")
