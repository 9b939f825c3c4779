"""The subgraphs' default kernels: Relax graphs that Relax's own passes fuse into one PrimFunc."""

from collections.abc import Callable
from typing import Any

import opmatrix

from ..compute import accumulator_type, scheduled
from ..graphs import relax_module
from .definition import LogExpAdd, MatmulBiasRelu


@opmatrix.tvm_kernel("log_exp_add")
def log_exp_add(params: LogExpAdd, target: Any) -> Any:
    from tvm.relax import op

    return scheduled(fuse(params, lambda a, b: op.log(op.exp(op.add(a, b)))), target)


@opmatrix.tvm_kernel("matmul_bias_relu")
def matmul_bias_relu(params: MatmulBiasRelu, target: Any) -> Any:
    from tvm import relax, topi
    from tvm.relax import op

    wide = accumulator_type(params.dtype)

    def product(a: Any, b: Any) -> Any:
        if not (params.transpose_a or params.transpose_b):
            return op.matmul(a, b, out_dtype=wide)
        # Relax would leave a transpose in front of a product as a kernel of its own.
        flags = {"transpose_a": params.transpose_a, "transpose_b": params.transpose_b}
        return relax.BlockBuilder.current().emit_te(topi.nn.matmul, a, b, out_dtype=wide, **flags)

    def graph(a: Any, b: Any, bias: Any) -> Any:
        total = op.add(product(a, b), op.astype(bias, wide))
        return op.astype(op.nn.relu(total), params.output().dtype)

    return scheduled(fuse(params, graph), target)


def fuse(params: opmatrix.Params, graph: Callable[..., Any]) -> Any:
    """Fuse a graph and return its one PrimFunc. If fusion leaves several, the case fails."""
    import tvm
    from tvm import relax

    passes = relax.transform
    module = tvm.transform.Sequential(
        [passes.LegalizeOps(), passes.AnnotateTIROpPattern(), passes.FuseOps(), passes.FuseTIR()]
    )(relax_module(params, graph))

    main = module["main"]
    values = [binding.value for block in main.body.blocks for binding in block.bindings]
    calls = [value for value in values if isinstance(value, relax.Call)]
    if len(calls) != 1:
        raise RuntimeError(f"Relax left {len(calls)} kernels in place of one:\n{main.script()}")
    name, arguments = calls[0].args
    function = module[name]
    # A fused function takes its inputs in the order in which it uses them.
    order = [next(i for i, each in enumerate(arguments.fields) if each.same_as(own)) for own in main.params]
    ordered = [*(function.params[index] for index in order), function.params[-1]]
    return tvm.tirx.PrimFunc(ordered, function.body, attrs=function.attrs)
