"""Compiles a kernel, or finds what an earlier run made of it.

A bundled kernel is a function of its parameters and target alone, so it is found with no TVM. A project's
may read anything, a tuning log say. So it is always called, and found by the IR that it returns.
"""

import functools
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from opmatrix.api import discovery
from opmatrix.api.registry import REGISTRY
from opmatrix.backends.base import Source
from opmatrix.backends.reuse import loaded
from opmatrix.backends.reuse.compiler import Compiler, Unsure
from opmatrix.cache.store import Store, key_of
from opmatrix.process.clock import untimed
from opmatrix.process.importing import import_module
from opmatrix.project import Project

_Made = TypeVar("_Made")
_TIR = "opmatrix.backends.tir"

store = functools.cache(Store)
_compiler = functools.cache(lambda: Compiler(store()))


def enabled() -> bool:
    """The linking of kernels, and the listing of libraries, are Linux's."""
    return bool(store().limit) and sys.platform == "linux"


def import_compiler() -> None:
    """It is part of a worker's start, however late it comes."""
    if _TIR not in sys.modules:
        with untimed():
            import_module(_TIR)


def load(project: Project, module: str) -> None:
    """A project's file may choose a TVM, but not once this process has used another's cached kernels."""
    if not discovery.is_bundled(module):
        if _compiler.cache_info().currsize:
            import_compiler()
        loaded.watch_executions()
    discovery.load(project, module)


def compiled(source: Source, form: str, make: Callable[[Source], _Made], tools: Sequence[str] = ()) -> _Made:
    """What `make` gives, which may import TVM. `form` says what that is, and `tools` which files it runs."""
    if source.reuse is None or not enabled():
        import_compiler()
        return make(source)
    reuse, program = source.reuse, ""
    reuse.found = False
    if REGISTRY.project_modules:
        import_compiler()
        from opmatrix.backends import tir

        with tir.scheduled(source) as (module, _, _):
            source = replace(source, kernel=lambda *_: module)
            try:
                program = tir.fingerprint(module)
            except Unsure as error:
                reuse.problem = str(error)
        if reuse.problem:
            return make(source)
    case = source.op, source.params.model_dump_json(), str(source.resolved.target), source.resolved.kernel
    made, reuse.found, reuse.problem = _kept((form, *case, program), lambda: make(source), tools)
    return made


def answer(question: str, ask: Callable[[], _Made]) -> _Made:
    """What TVM says of itself."""
    if not enabled():
        import_compiler()
        return ask()
    return _kept((question,), ask, ())[0]


def _kept(what: tuple[str, ...], make: Callable[[], _Made], tools: Sequence[str]) -> tuple[_Made, bool, str]:
    """With whether it was found, and why it wasn't kept."""
    key = key_of(what, _compiler().key(tools))
    witness, _, pickled = (store().get(key) or b"").partition(b"\n")
    if witness and _compiler().vouches(witness.decode()):
        return pickle.loads(pickled), True, ""
    import_compiler()
    made = make()
    try:
        return made, False, store().put(key, f"{_compiler().witness(tools)}\n".encode() + pickle.dumps(made))
    except Unsure as error:
        return made, False, str(error)
