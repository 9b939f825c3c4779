"""Compiles a kernel, or finds its code from an earlier run in the cache.

Code that TVM runs while it lowers a kernel may read anything, so there are two ways to reuse work. In a
stock process (see `stock`), a kernel depends on its case alone, and `compiled` finds it without TVM. In any
other process, the kernel is lowered each time, and `translated` finds the machine code for the lowered code.
"""

import functools
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from opmatrix import Source
from opmatrix.backends.tvm.reuse.compiler import Compiler, Unsure
from opmatrix.toolkit import Reuse, Store, import_module, key_of, untimed

_Made = TypeVar("_Made")
_TIR = "opmatrix.backends.tvm.tir"

store = functools.cache(Store)
_compiler = functools.cache(lambda: Compiler(store()))


def enabled() -> bool:
    """Whether the cache is on. It works only on Linux, where kernels are linked and libraries listed."""
    return bool(store().limit) and sys.platform == "linux"


def import_compiler() -> None:
    """Import TVM. The time doesn't count against the current case's limit."""
    if _TIR not in sys.modules:
        with untimed():
            import_module(_TIR)


def fix_compiler() -> None:
    """Import TVM now if the cache has been used, so that a project's file can't switch to another TVM."""
    if _compiler.cache_info().currsize:
        import_compiler()


def compiled(source: Source, form: str, make: Callable[[Source], _Made], tools: Sequence[str] = ()) -> _Made:
    """Return what `make` gives, from the cache if this is a stock process.

    `form` names the kind of result, and `tools` lists the files of the programs that `make` starts.
    """
    if source.reuse is None or not enabled():
        import_compiler()
        return make(source)
    target = source.resolved.target
    case = source.op, source.params.model_dump_json(), str(target), source.resolved.kernel
    return _kept((form, *case), lambda: make(source), tools, source.reuse, target.kind)


def translated(
    source: Source, form: str, code: Callable[[], str], make: Callable[[], _Made], tools: Sequence[str] = ()
) -> _Made:
    """Return the machine code that `make` gives for a kernel that has just been lowered.

    `code` returns everything that `make` reads, such as the LLVM IR, or raises `Unsure`.
    """
    if not (source.reuse and is_lowered_each_time(source)):
        return make()
    reuse = source.reuse
    try:
        key = key_of(form, code(), _compiler().translator_key(tools))
    except Unsure as error:
        reuse.found, reuse.problem = False, str(error)
        return make()
    reuse.found = (pickled := store().get(key)) is not None
    made: _Made = make() if pickled is None else pickle.loads(pickled)
    if pickled is None:
        reuse.problem = store().put(key, pickle.dumps(made))
    return made


def is_lowered_each_time(source: Source) -> bool:
    """Whether the cache is in use for this kernel, but can't skip its lowering."""
    return bool(source.reuse and enabled() and _compiler().outsider(source.resolved.target.kind))


def answer(question: str, ask: Callable[[], _Made]) -> _Made:
    """Return a fact about TVM itself, from the cache if this is a stock process."""
    if not enabled():
        import_compiler()
        return ask()
    return _kept((question,), ask, (), Reuse(), kind="")


def _kept(
    what: tuple[str, ...], make: Callable[[], _Made], tools: Sequence[str], reuse: Reuse, kind: str
) -> _Made:
    """Return a result from the cache, or make it and store it.

    Only a stock process uses these entries. If `make` imports other code, nothing is stored.
    """
    compiler, key, reuse.found = _compiler(), "", False
    if not compiler.outsider(kind):
        key = key_of(what, compiler.key(tools))
        witness, _, pickled = (store().get(key) or b"").partition(b"\n")
        if witness and compiler.vouches(witness.decode()):
            reuse.found = True
            found: _Made = pickle.loads(pickled)
            return found
    import_compiler()
    made = make()
    reuse.outsider = compiler.outsider(kind)
    if key and not reuse.outsider:
        try:
            reuse.problem = store().put(key, f"{compiler.witness(tools)}\n".encode() + pickle.dumps(made))
        except Unsure as error:
            reuse.problem = str(error)
    return made
