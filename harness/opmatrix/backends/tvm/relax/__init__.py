"""Turns a Relax module into a module of PrimFuncs, which every TVM target can compile and run.

TVM's own pipeline makes the PrimFuncs. Only the virtual machine is replaced, by a PrimFunc that calls them.
"""

from typing import Any

import tvm
from tvm import relax

import opmatrix
from opmatrix.backends.tvm.relax.entry import with_entry
from opmatrix.backends.tvm.relax.graph import read_graph

_LAST_PASS = "CallTIRRewrite"
"""After this pass, a Relax function is allocations and calls. The later ones prepare it for the VM."""


def without_relax(built: object, params: opmatrix.Params, target: Any) -> object:
    """Lower what a kernel returned, if its entry is a Relax function. Anything else is returned as it is."""
    module: Any = tvm.IRModule({"main": built}) if isinstance(built, relax.Function) else built
    if not isinstance(module, tvm.IRModule):
        return built
    functions = {str(name.name_hint): function for name, function in module.functions_items()}
    graphs = [name for name, function in functions.items() if isinstance(function, relax.Function)]
    entry = graphs[0] if len(graphs) == 1 and "main" not in functions else "main"
    if entry not in graphs:
        return built
    module = module.clone()
    module[entry] = module[entry].with_attr("global_symbol", entry)
    lowered = _lowered(module, target)
    return with_entry(lowered, read_graph(lowered, entry, params), on_gpu="gpu" in target.keys)


def _lowered(module: Any, target: Any) -> Any:
    """Start `tvm.compile`, so that TVM chooses the pipeline, and stop it once it has made the PrimFuncs."""
    reached: list[Any] = []

    class Stopper:
        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name == _LAST_PASS:
                reached.append(module)
                raise RuntimeError("the PrimFuncs are ready")

    try:
        with tvm.transform.PassContext(instruments=[tvm.instrument.pass_instrument(Stopper)()]):
            tvm.compile(module, target=target)
    except RuntimeError:
        if not reached:
            raise
    if not reached:
        raise RuntimeError(f"the Relax pipeline of TVM {tvm.__version__} has no pass called {_LAST_PASS}")
    return relax.transform.AttachGlobalSymbol()(reached[0])
