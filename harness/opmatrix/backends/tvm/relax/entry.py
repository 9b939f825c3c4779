"""Writes the PrimFunc that stands in for Relax's virtual machine.

It allocates the graph's temporaries, and calls each PrimFunc as the VM does: through its packed interface,
on DLTensors. The PrimFuncs stay functions of their own, so no rounding between two of them is optimised away.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tvm
from tvm import tirx

from opmatrix.backends.tvm.relax.graph import CallGraph, KernelCall, NeedsVirtualMachine, Storage, View

_LEAST_CPU_BYTES = 1024
"""TVM puts a smaller buffer on the stack, with less than the 64-byte alignment that PrimFuncs assume."""
_MOST_CONSTANT_BYTES = 1 << 16
"""A constant is compiled as a store for each of its words, so a larger one would take too long."""
ADDRESS, TYPE_CODE = 0, 5
"""The numbers that `tvm_struct_get` and `tvm_struct_set` have for a DLTensor and for its dtype's code."""


def with_entry(module: Any, graph: CallGraph, on_gpu: bool) -> Any:
    """Return the module's PrimFuncs, and a `main` that runs the graph on the inputs and then the outputs."""
    functions = {name: each for name, each in module.functions_items() if isinstance(each, tirx.PrimFunc)}

    def define(symbol: str, function: Any) -> str:
        functions[tvm.ir.GlobalVar(symbol)] = function.with_attr("global_symbol", symbol)
        return symbol

    steps, tensors = list(graph.steps), list(graph.inputs.items())
    for number, (name, result) in enumerate(graph.outputs.items()):
        # The step that computes a result writes straight into its output, unless there is no such step.
        taken = any(result.storage is view.storage for _, view in tensors)
        output = result
        if taken or result.storage.content or result.nbytes != result.storage.nbytes:
            output = View(Storage(result.nbytes), result.shape, result.dtype)
            views = tuple(View(each.storage, (result.nbytes,), "uint8") for each in (result, output))
            steps.append(
                KernelCall(define(f"opmatrix_copy{number or ''}", _copier(result.nbytes, on_gpu)), views)
            )
        tensors.append((name, output))

    buffers = {view.storage: tirx.decl_buffer(view.shape, view.dtype, name) for name, view in tensors}
    parameters, body = list(buffers.values()), []
    used = dict.fromkeys(view.storage for step in steps for view in step.tensors)
    for number, storage in enumerate([each for each in used if each not in buffers]):
        nbytes = storage.nbytes
        if storage.content:
            words = View(storage, (-(-nbytes // 4),), "uint32")
            filler = define(f"opmatrix_constant{number}", _filler(storage.content, on_gpu))
            steps.insert(0, KernelCall(filler, (words,)))
            nbytes = words.nbytes
        size = tirx.const(max(nbytes, 1 if on_gpu else _LEAST_CPU_BYTES), "int64")
        buffers[storage] = tirx.decl_buffer((size,), "uint8", f"temporary{number}")
        body.append(tirx.AllocBuffer(buffers[storage]))

    for number, step in enumerate(steps):
        if any(_stand_in(view.dtype) != view.dtype for view in step.tensors):
            step = KernelCall(define(f"opmatrix_step{number}", _retyper(step)), step.tensors)
        body.append(_call(step, [_described(buffers[view.storage], view) for view in step.tensors]))
    define("main", tirx.PrimFunc(parameters, _sequence(body)))
    return tvm.IRModule(functions, attrs=module.attrs)


def _call(step: KernelCall, tensors: list[Any]) -> Any:
    """Return the statement that makes a step's call, given a DLTensor for each of its tensors."""
    remaining = iter(tensors)
    arguments = [next(remaining) if isinstance(each, View) else each for each in step.arguments]
    return tirx.Evaluate(tirx.call_cpacked(step.symbol, *arguments))


def _described(buffer: Any, view: View) -> Any:
    shape = tirx.tvm_stack_make_shape(*(tirx.const(each, "int64") for each in view.shape))
    element = tirx.const(0, _stand_in(view.dtype))
    return tirx.tvm_stack_make_array(buffer.data, shape, 0, len(view.shape), element, 0)


def _stand_in(dtype: str) -> str:
    """Return the dtype to write in a DLTensor. TVM's passes would turn bfloat16 or float8 into float32."""
    return f"uint{tvm.DataType(dtype).bits}" if dtype.startswith(("bfloat", "float8")) else dtype


def _retyper(step: KernelCall) -> Any:
    """Return a PrimFunc that gives the step's DLTensors their real dtypes, and then makes the step's call."""
    tensors = [tirx.Var(f"tensor{number}", "handle") for number in range(len(step.tensors))]
    codes = (tirx.const(tvm.DataType(view.dtype).type_code, "uint8") for view in step.tensors)
    body = [
        tirx.Evaluate(tirx.tvm_struct_set(tensor, 0, TYPE_CODE, code))
        for tensor, code in zip(tensors, codes, strict=True)
    ]
    body.append(_call(step, [tirx.tvm_struct_get(tensor, 0, ADDRESS, "handle") for tensor in tensors]))
    return tirx.PrimFunc(tensors, _sequence(body))


def _copier(nbytes: int, on_gpu: bool) -> Any:
    source, copy = (tirx.decl_buffer((nbytes,), "uint8", name) for name in ("source", "copy"))
    return tirx.PrimFunc(
        [source, copy], _loop(nbytes, lambda index: tirx.BufferStore(copy, source[index], [index]), on_gpu)
    )


def _filler(content: bytes, on_gpu: bool) -> Any:
    if len(content) > _MOST_CONSTANT_BYTES:
        raise NeedsVirtualMachine(f"a constant of {len(content):,} bytes (at most {_MOST_CONSTANT_BYTES:,})")
    words = np.frombuffer(content + bytes(-len(content) % 4), np.uint32).tolist()
    buffer = tirx.decl_buffer((len(words),), "uint32", "words")
    stores = [tirx.BufferStore(buffer, tirx.const(word, "uint32"), [at]) for at, word in enumerate(words)]
    return tirx.PrimFunc([buffer], _loop(1, lambda _: _sequence(stores), on_gpu))


def _loop(extent: int, body: Callable[[Any], Any], on_gpu: bool) -> Any:
    """Return a loop over `body`. On a GPU, each iteration is one block of a kernel."""
    index = tirx.Var("index", "int32")
    if not on_gpu:
        return tirx.For(index, 0, extent, tirx.ForKind.SERIAL, body(index))
    blocks = tirx.IterVar(None, tirx.Var("block", "int32"), tirx.IterVar.ThreadIndex, "blockIdx.x")
    return tirx.For(index, 0, extent, tirx.ForKind.THREAD_BINDING, body(index), blocks)


def _sequence(statements: list[Any]) -> Any:
    """Join statements into one. TVM's `SeqStmt` refuses fewer than two."""
    return tirx.SeqStmt(statements) if len(statements) > 1 else (statements or [tirx.Evaluate(0)])[0]
