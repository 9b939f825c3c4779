"""Compiles a kernel with Inductor, and makes sure that it is the compiled code that runs."""

import inspect
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch

from opmatrix import Broken, Params
from opmatrix.toolkit import import_module, untimed

_SWITCHES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")


def start_inductor(device: str) -> None:
    """Compile a trivial function, to test the toolchain and keep Inductor's slow start out of any case."""
    if switches := [name for name in _SWITCHES if os.environ.get(name) == "1"]:
        raise Broken(f"{switches[0]} turns torch.compile off; unset it, or drop -compile")
    try:
        with untimed():
            import_module("torch._inductor.compile_fx")
            CompiledKernel(lambda data: data + 1)(torch.zeros(64, device=device))
    except Exception as error:
        raise Broken(f"Inductor can't compile even 'x + 1' here: {error}") from None


def traceable(params: Params) -> Params:
    """Return a copy of the parameters in which every property and tensor description is precomputed.

    Dynamo would trace the code behind them as part of the kernel, and it can't follow the caches there.
    """

    def constant(value: object) -> Callable[[Params], object]:
        return lambda _: value

    kind = type(params)
    members: dict[str, object] = {
        name: constant(getattr(params, name)()) for name in ("inputs", "output", "named_outputs")
    }
    for name, member in inspect.getmembers_static(kind):
        if isinstance(member, property) and name not in dir(Params):
            with suppress(Exception):  # the kernel may never read a property that raises here
                members[name] = property(constant(getattr(params, name)))
    settled: type[Params] = type(kind.__name__, (kind,), {"__module__": kind.__module__, **members})
    return settled.model_construct(**dict(params))


class CompiledKernel:
    """A function that is compiled as one graph on its first call. A call that runs eagerly is an error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        torch.compiler.reset()  # otherwise each workload would count towards Dynamo's limit on recompiling
        self._function = function
        self._compiled = torch.compile(function, backend=self._compile, fullgraph=True, dynamic=False)
        self._runs = 0

    def __call__(self, *tensors: torch.Tensor) -> Any:
        before = self._runs
        try:
            result = self._compiled(*tensors)
        except torch._dynamo.exc.TorchDynamoException:
            # Dynamo wraps whatever the function raises. An eager call raises that as it is, so that an
            # `Unsupported` still declines the case. If the call returns, the fault is the compiler's.
            self._function(*tensors)
            raise
        if self._runs == before:
            raise Broken("no code of Inductor's ran; something has turned torch.compile off")
        return result

    def _compile(self, graph: torch.fx.GraphModule, examples: Sequence[torch.Tensor]) -> Callable[..., Any]:
        # With more than one thread, Inductor may start a pool of processes that each import PyTorch.
        code = torch._inductor.compile(graph, examples, {"compile_threads": 1})

        def run(*arguments: object) -> Any:
            self._runs += 1
            return code(*arguments)

        return run
