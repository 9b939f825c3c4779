"""Models what a call to TVM, pytest or another library does with a target."""

import builtins
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from opmatrix.commands.audit.suites import conditions, spelling
from opmatrix.commands.audit.suites.events import UseKind
from opmatrix.commands.audit.suites.hardware import (
    FAMILIES,
    NONE,
    SKIPPED,
    SOFTWARE,
    TOLERATED,
    Guards,
    of_kind,
)
from opmatrix.commands.audit.suites.operations import spread, string
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Opaque,
    Role,
    Spelled,
    Value,
    leaves,
    targets_in,
    text_of,
)

_TVM = {"tvm", "tvm_ffi", "topi", "relay", "relax", "te", "tir", "autotvm", "auto_scheduler", "nnvm", "vta"}
_TAKE_NO_TARGETS = {
    *sys.stdlib_module_names,
    *dir(builtins),
    *("pytest", "numpy", "np", "scipy", "torch", "tensorflow", "jax", "cupy", "mxnet", "paddle", "numba"),
    *("onnx", "onnxruntime", "transformers", "triton", "mock", "opmatrix"),
}
_ONLY_STORE = {"to", "get", "add", "append", "index", "format", "write", "debug", "info", "warning"}
_DEVICES = {"gpu": "cuda", "cl": "opencl", "cpu": "", **{kind: kind for kind in spelling.DEVICE_KINDS}}
_MACHINE = {"platform.machine", "platform.processor", "platform.uname", "platform.platform", "os.uname"}
_SKIPS = re.compile(r"pytest\.(skip|xfail|exit)|.*\.(skipTest|SkipTest)|sys\.exit")
_CONNECTS = re.compile(r"rpc\.connect|request_remote$|\.upload$")
_MAKERS = {"Target", "create", "device", "context", "device_from_target"}
_BY_KIND = {"device_enabled", "enabled"}
_ABOUT_SOFTWARE = {"has_llvm", "has_llvm_min_version", "has_hexagon_toolchain", "have_cudagraph"}
_ASKS = re.compile(
    r"(?i)(^|_)(ha(s|ve)|is|can|exists?|enabled|available|support(s|ed)?|runnable|should)(_|$)"
)
_DEMANDS = re.compile(r"(?i)(^|_)(importorskip|skip\w*|requires?|needs?|ensure)(_|$)")
_BUILDS = re.compile(r"(?i)(^|_)(build|compile|codegen|lower|jit)(_|$)")
_RUNS = re.compile(
    r"(?i)(^|_)(run|execute|evaluate|invoke|benchmark|profile|(create_)?executor)(_|$)|^(verify|compare)_"
)
_LOADS = {"GraphModule", "VirtualMachine", "create", "AotModule"}
_ALLOCATES = {"array", "tensor", "empty", "copyto", *_LOADS}
_STAYS_BUILT = {"jit", "time_evaluator", "get_function", "get_lib"}


@dataclass(frozen=True)
class Effect:
    result: Value = UNKNOWN
    uses: tuple[tuple[UseKind, Spelled | None], ...] = ()
    guards: Guards = NONE
    """The guards that hold for the rest of the test."""


def is_tvm(name: str) -> bool:
    return name.partition(".")[0] in _TVM


def device(targets: Iterable[Value]) -> Opaque:
    return Opaque(role=Role.DEVICE, targets=targets_in(targets))


def may_run_targets(call: Call) -> bool:
    root = call.name.partition(".")[0]
    if root in _TVM or root in _TAKE_NO_TARGETS or call.last in _ONLY_STORE:
        return False
    return bool(root or _acts(call))


def _acts(call: Call) -> bool:
    """Whether a method of an unknown object seems to use a target. Most only store or compare a string."""
    named = any(map(spelling.names_targets, call.keywords))
    return bool(
        named or _RUNS.search(call.last) or re.match(r"_?(check|verify|test|build|compile)", call.last)
    )


def effect_of(call: Call, callee: Opaque, ambient: Value, spell: Callable[[str], Value]) -> Effect:
    """Model a call. `ambient` is the target of the enclosing `with`, or else the last that was built."""
    given = list(leaves(call.everything if _SKIPS.fullmatch(call.name) else call.without_reason))
    targets = targets_in(given)
    if call.last in _ABOUT_SOFTWARE:
        return Effect(conditions.probe(f".{call.last}()", frozenset({SOFTWARE})))
    if callee.role is Role.BUILT:
        return _of_built(call, callee)
    if callee.role is Role.MACHINE:
        asks = call.last in {"startswith", "endswith"} and call.args
        return Effect(conditions.machine_is(call.args[0], getattr(str, call.last)) if asks else callee)
    if call.name in _MACHINE:
        return Effect(Opaque(role=Role.MACHINE))
    spoken = conditions.about((callee, *given))
    if _SKIPS.fullmatch(call.name):
        return Effect(guards=spoken | {SKIPPED})
    read = [each for each in (callee, *given) if isinstance(each, Opaque) and each.role is Role.PROPERTY]
    if read and not targets:
        return Effect(read[0])  # `have_int8(dev.compute_version)` needs the GPU that it seems to ask for
    if call.name == "pytest.raises" or call.last.startswith("assertRaises"):
        return Effect(Opaque(TOLERATED))
    if is_tvm(call.name) and (made := _made(call, targets, spell)):
        return Effect(made, _each(UseKind.MENTIONS, targets_in([made])))
    mentions = _each(UseKind.MENTIONS, targets)
    if _ASKS.search(call.last) or _DEMANDS.search(call.last):
        asked = spoken.union(*(of_kind(each.text) for each in (*targets, *_held(given, Role.DEVICE))))
        if asked & FAMILIES:  # `has_cpu_feature("sve")` says nothing of an x86 CPU
            asked -= {"cpu"}
        if call.last not in _BY_KIND and not is_tvm(call.name):
            asked |= {each.text for each in targets}
        demands = asked if _DEMANDS.search(call.last) and not _ASKS.search(call.last) else NONE
        return Effect(conditions.probe(f".{call.last}()", asked), mentions, demands)
    if _CONNECTS.search(call.name):
        return Effect(uses=((UseKind.CONNECTS, None),))
    result = Opaque("", spoken, spoken) if spoken else UNKNOWN
    tvm = is_tvm(call.name)
    if not (tvm or may_run_targets(call) or call.last in _ALLOCATES):
        return Effect(result)
    if not tvm:
        targets = tuple(each for each in targets if each.sure)
    devices, built = _held(given, Role.DEVICE), _held(given, Role.BUILT)
    if _RUNS.search(call.last) or (built and call.last in _LOADS):
        return Effect(result, _each(UseKind.RUNS, targets + built) + _each(UseKind.ALLOCATES, devices))
    if _BUILDS.search(call.last) or call.last == "load_module":
        if not targets and tvm:
            targets = targets_in([ambient])
        how = UseKind.MENTIONS if call.last in {"lower", "load_module"} else UseKind.BUILDS
        return Effect(Opaque(role=Role.BUILT, targets=targets), _each(how, targets))
    if tvm or call.last in _ALLOCATES:
        return Effect(result, mentions + _each(UseKind.ALLOCATES, devices if call.last in _ALLOCATES else ()))
    return Effect(result, _each(UseKind.HANDS_ON, targets + built) + _each(UseKind.ALLOCATES, devices))


def _each(how: UseKind, targets: tuple[Spelled, ...]) -> tuple[tuple[UseKind, Spelled | None], ...]:
    return tuple((how, target) for target in targets)


def _held(given: list[Value], role: Role) -> tuple[Spelled, ...]:
    return tuple(t for each in given if isinstance(each, Opaque) and each.role is role for t in each.targets)


def _of_built(call: Call, built: Opaque) -> Effect:
    if call.last in _STAYS_BUILT:
        return Effect(replace(built, name=""))
    runs = call.last in {"", "[]", "entry_func", "main"} or _RUNS.search(call.last)
    return Effect(uses=_each(UseKind.RUNS if runs else UseKind.READS, built.targets))


def _made(call: Call, targets: tuple[Spelled, ...], spell: Callable[[str], Value]) -> Value | None:
    """Return the `Target` or the device that a call to TVM makes, or `None` if it makes neither."""
    module = call.name.rpartition(".")[0].rpartition(".")[2]
    if call.last == "Target" or (module, call.last) == ("target", "create"):
        return call.argument(0, "target") or UNKNOWN
    if module == "target" and call.last in spelling.CONSTRUCTORS:
        cuda = call.last == "cuda"
        model, arch = call.argument(0, "model"), call.argument(1, "arch") if cuda else None
        extra = call.argument(2 if cuda else 1, "options")
        if extra and text_of(extra) is None:
            extra = string(spread(extra), " ")
        texts = [text_of(each or Const("")) for each in (model, arch, extra)]
        known = [text for text in texts if text is not None]
        return spell(spelling.constructed(call.last, *known)) if len(known) == len(texts) else UNKNOWN
    if module in {"tvm", "tvm_ffi", "runtime", "nd", "ndarray"}:
        if call.last in {"device", "context", "device_from_target"}:
            return device(targets)
        if call.last in _DEVICES:
            return device([spell(_DEVICES[call.last])])
    return None
