"""The decorators that register operators and kernels. Each returns what it was given."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from opmatrix.api.registry import REGISTRY, Kernel, KernelKey, Operator, Origin
from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.machine.cpus import feature_names

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

MOST_INEXACT = 2.0**-7
"""Two factors each rounded to bfloat16. A wider allowance would excuse wrong kernels."""
_TVM_KINDS = ("llvm", "cuda", "opencl")
_LIBRARIES = ("mkl", "onednn")
_RESERVED_PARAMETERS = {"op", "target", "kind", "arch", "tvm", "reason", "pinned"}


def operator(name: str) -> Callable[[_Class], _Class]:
    """Register a subclass of `Params` as the operator that matrices call `name`."""
    from opmatrix.api.params import Params  # a worker that only loads kernels needs no pydantic yet

    origin = _origin()
    _check_name("an operator's name", name)

    def register(params: _Class) -> _Class:
        definition: type = params
        if not (isinstance(definition, type) and issubclass(definition, Params)):
            raise InputError("@opmatrix.operator goes on a subclass of opmatrix.Params")
        if inspect.isabstract(definition):
            raise InputError(
                f"operator {name} must define {', '.join(sorted(definition.__abstractmethods__))}"
            )
        if taken := _RESERVED_PARAMETERS & definition.model_fields.keys():
            raise InputError(
                f"matrices use the key {min(taken)!r} themselves; rename that parameter of {name}"
            )
        REGISTRY.add_operator(Operator(name, definition, origin))
        return params

    return register


def kernel(
    op: str,
    target: str,
    *,
    supports: Callable[[Any], object] | None = None,
    requires: str | Iterable[str] = (),
    inexact: float = 0.0,
) -> Callable[[_Function], _Function]:
    """Register `function(params, *inputs) -> output`, on NumPy arrays, as `op` on the target `target`.

    `supports` says which workloads it takes, and `requires` which CPU features it needs. `inexact` is
    the relative error of each product in a kernel that is inexact by design: `2**-10` for TF32.
    """
    _check_name("a kernel's target", target)
    return _registrar([KernelKey(op, "python", target)], supports, requires, inexact, _origin())


def tvm_kernel(
    op: str,
    name: str | None = None,
    *,
    kinds: str | Iterable[str] = (),
    supports: Callable[[Any], object] | None = None,
    requires: str | Iterable[str] = (),
    inexact: float = 0.0,
) -> Callable[[_Function], _Function]:
    """Register `function(params, target) -> PrimFunc | IRModule` as a TVM implementation of `op`.

    The target `llvm -kernel=NAME` selects it; with no name it replaces the bundled one. The PrimFunc
    takes the inputs, then the output. `kinds` limits it to `llvm`, `cuda` or `opencl` targets. The other
    arguments are those of `kernel`.
    """
    if name is not None:
        _check_name("a kernel's name", name)
    chosen = list(dict.fromkeys([kinds] if isinstance(kinds, str) else kinds))
    for kind in chosen:
        if kind not in _TVM_KINDS:
            raise InputError(unknown("kind of target", str(kind), _TVM_KINDS, "kinds="))
    keys = [KernelKey(op, "tvm", name or "", kind) for kind in chosen or [""]]
    return _registrar(keys, supports, requires, inexact, _origin())


def library_kernel(
    op: str,
    library: str,
    *,
    supports: Callable[[Any], object] | None = None,
    requires: str | Iterable[str] = (),
    inexact: float = 0.0,
) -> Callable[[_Function], _Function]:
    """Register `function(params, library) -> launch` as `op` on the target `mkl` or `onednn`.

    `library.dll` is the `ctypes.CDLL`, loaded and set up as the target says. `launch(*inputs, output)`
    takes NumPy arrays and fills the output. The other arguments are those of `kernel`.
    """
    if library not in _LIBRARIES:
        raise InputError(unknown("library", str(library), _LIBRARIES))
    return _registrar([KernelKey(op, library)], supports, requires, inexact, _origin())


def _registrar(
    keys: list[KernelKey],
    supports: Callable[[Any], object] | None,
    requires: str | Iterable[str],
    inexact: float,
    origin: Origin,
) -> Callable[[_Function], _Function]:
    _check_name("the operator's name", keys[0].op)
    if supports is not None and not callable(supports):
        raise InputError("supports= takes a function of the parameters")
    if not (isinstance(inexact, int | float) and 0 <= inexact <= MOST_INEXACT):
        raise InputError("inexact= takes each product's relative error, at most 2**-7; TF32's is 2**-10")
    features = feature_names([requires] if isinstance(requires, str) else requires)

    def register(function: _Function) -> _Function:
        if not callable(function):
            raise InputError(f"a kernel must be callable, not {type(function).__name__}")
        for key in keys:
            REGISTRY.add_kernel(Kernel(key, function, supports, features, float(inexact), origin))
        return function

    return register


def _check_name(what: str, name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name)):
        raise InputError(f"{what} is a string of letters, digits and _.-, not {name!r}")


def _origin() -> Origin:
    frame = sys._getframe(2)
    where = Location(frame.f_code.co_filename, frame.f_lineno)
    return Origin(REGISTRY.importing, frame.f_globals.get("__name__", ""), where)
