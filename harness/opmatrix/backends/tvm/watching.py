"""Sees the builds that tests make in pytest's own process, for `pytest --matrix-audit`.

`tvm.compile`, `tvm.build` and `relax.build` all call `tvm.tirx.build`. That function's code is replaced, so
names that are already bound to it are watched too. Only LLVM's IR is read during a test. Objects are made
from it later, in a worker, because LLVM ends the process if it can't select an instruction.
"""

import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from time import perf_counter
from types import FunctionType, SimpleNamespace
from typing import Any

from opmatrix.backends.tvm.toolchain.tables import WITHOUT_TORCH
from opmatrix.toolkit import Compiled, Watcher, Worker, key_of, parse_triple

_SECONDS = 600
_FOR_ANOTHER_COMPILER = {"kind", "arch", "march", "mcpu", "mtriple", "mattr"}
"""These options tell a device's compiler what to make of the source that TVM gives it."""


class TvmWatcher(Watcher):
    packages = ("tvm", "tvm_ffi")

    def __init__(self, seen: Callable[[Compiled, float], None]) -> None:
        self._seen, self._undo = seen, ExitStack()
        self._build: FunctionType | None = None
        self._worker: Worker | None = None
        sys.meta_path.insert(0, self)
        self.find_spec()

    def find_spec(self, *_: object) -> None:
        """Start to watch once TVM has defined the function. Python calls this before every import."""
        if self._build is None and (build := getattr(sys.modules.get("tvm.tirx.build"), "build", None)):
            self._build = FunctionType(build.__code__, build.__globals__, None, build.__defaults__)
            self._build.__kwdefaults__ = build.__kwdefaults__
            for name in ("__code__", "__kwdefaults__"):
                self._undo.callback(setattr, build, name, getattr(build, name))
            self._undo.callback(vars(build).pop, "__wrapped__", None)
            build.__kwdefaults__ = {"_opmatrix": (self._build, perf_counter, self._finished)}
            build.__code__, build.__wrapped__ = _stand_in.__code__, self._build

    def blind(self) -> str:
        if "tvm" not in sys.modules:
            return "TVM was never imported"
        return "" if self._build else "this TVM has no tvm.tirx.build to watch"

    def describe(self, value: object) -> str | None:
        if self._build and (tvm := self._build.__globals__["tvm"]):
            if isinstance(value, tvm.target.Target | tvm.runtime.Device):
                return str(value)
            value = value.mod if isinstance(value, tvm.s_tir.Schedule) else value
            if isinstance(value, tvm.IRModule | tvm.ir.BaseFunc):
                return f"IR{sys.modules['tvm_ffi'].structural_hash(value)}"
        return None

    def digest(self, code: bytes) -> str:
        if not (self._worker and self._worker.alive):
            self._worker = self._undo.enter_context(
                Worker(__name__, python_path=sys.path, environment=WITHOUT_TORCH)
            )
        return str(self._worker.call("digest_of_ir", code, timeout=_SECONDS))

    def close(self) -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not self]
        self._undo.close()

    def _finished(self, module: Any, seconds: float, args: Any, kwargs: Any) -> None:
        start, compiled = perf_counter(), Compiled(seconds, problem="the build raised an exception")
        if module is not None:
            try:
                given = dict(zip(("mod", "target"), args, strict=False), **kwargs)
                compiled = _read(module, seconds, given["mod"], given.get("target"))
            except Exception as error:
                compiled = Compiled(seconds, problem=f"{type(error).__name__}: {error}")
        self._seen(compiled, perf_counter() - start)


def _stand_in(*args: Any, _opmatrix: Any, **kwargs: Any) -> Any:
    """Runs in place of TVM's function, and with that function's globals."""
    build, clock, finished = _opmatrix
    start, module = clock(), None
    try:
        return (module := build(*args, **kwargs))
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # leaves this frame out
        raise
    finally:
        finished(module, clock() - start, args, kwargs)


def _read(module: Any, seconds: float, source: Any, written: Any) -> Compiled:
    tvm = sys.modules["tvm"]
    functions = source.functions.values() if isinstance(source, tvm.IRModule) else [source]
    bound = [each.attrs.get("target") for each in functions]
    default = tvm.target.Target(written or tvm.target.Target.current() or "llvm")
    texts = sorted({str(default if each is None else each) for each in bound}) or [str(default)]
    configs = [json.loads(each) for each in texts]
    options = {key: value for at, each in enumerate(configs) for key, value in _options(each, "also." * at)}
    # As in `audit --prove`, targets for different systems, GPUs or JIT engines are never the same.
    rest = [
        (key, value)
        for each in (*configs, *(config["host"] for config in configs if config.get("host")))
        for key, value in sorted(each.items())
        if key == "jit" or (key in _FOR_ANOTHER_COMPILER and each["kind"] != "llvm")
    ]
    code = b""
    for each in (module, *module.imports):
        if not (text := str(each.inspect_source(""))):
            return Compiled(seconds, problem=f"a {each.kind} module shows no source")
        if each is module and each.kind == "llvm":
            code, text = text.encode(), str(parse_triple(re.findall(r'target triple = "(.*)"', text)[0]))
        rest.append((str(each.kind), re.sub(r"^// tvm target: .*", "", text)))  # C source starts with this
    spelling = f"{options} {written if isinstance(written, str | dict) else ''}"
    return Compiled(seconds, options, spelling, key_of(rest), code)


def _options(config: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in sorted(config.items()):
        if isinstance(value, dict):
            yield from _options(value, f"{prefix}{key}.")
        elif value != "" and not key.startswith("feature."):
            yield prefix + key, ",".join(map(str, value)) if isinstance(value, list) else str(value)


def digest_of_ir(code: bytes) -> str:
    """Make an object from LLVM's IR, which holds its own target. Only the worker calls this."""
    import tvm

    from opmatrix.backends.tvm.compiling import object_digest

    with tempfile.NamedTemporaryFile(suffix=".ll") as file:
        file.write(code)
        file.flush()
        return object_digest(SimpleNamespace(mod=tvm.runtime.load_module(file.name)))
