"""Models what a call to TVM, pytest or another library does with a target."""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, spelling
from opmatrix.commands.audit.suites.events import UseKind
from opmatrix.commands.audit.suites.frame import Frame
from opmatrix.commands.audit.suites.hardware import (
    FAMILIES,
    NONE,
    SKIPPED,
    SOFTWARE,
    TOLERATED,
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
    either,
    leaves,
    targets_in,
    text_of,
    with_role,
)

Targets = tuple[Spelled, ...]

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
_CHECKS = re.compile(r"_?(check|verify|test|build|compile)")
_LOADS = {"GraphModule", "VirtualMachine", "create", "AotModule"}
_ALLOCATES = {"array", "tensor", "empty", "copyto", *_LOADS}
_STAYS_BUILT = {"jit", "time_evaluator", "get_function", "get_lib"}


def is_tvm(name: str) -> bool:
    return name.partition(".")[0] in _TVM


def device(targets: Iterable[Value]) -> Opaque:
    return Opaque(role=Role.DEVICE, targets=targets_in(targets))


def may_run_targets(call: Call) -> bool:
    root = call.name.partition(".")[0]
    if root in _TVM or root in _TAKE_NO_TARGETS or call.last in _ONLY_STORE:
        return False
    # Most methods of an unknown object only store or compare a string.
    acts = root or _RUNS.search(call.last) or _CHECKS.match(call.last)
    return bool(acts) or any(map(spelling.names_targets, call.keywords))


def apply(frame: Frame, call: Call, callee: Opaque, node: ast.Call) -> Value:
    """Record what a call does with its targets and which guards it sets, and return its result."""
    skips, tvm = _SKIPS.fullmatch(call.name), is_tvm(call.name)
    given = list(leaves(call.everything if skips else call.without_reason))
    targets, devices = targets_in(given), _held(given, Role.DEVICE)
    spoken = conditions.about((callee, *given))
    if callee.role is Role.BUILT:
        if call.last in _STAYS_BUILT:
            return replace(callee, name="")
        runs = call.last in {"", "[]", "entry_func", "main"} or _RUNS.search(call.last)
        frame.use(UseKind.RUNS if runs else UseKind.READS, callee.targets)
    elif callee.role is Role.MACHINE and call.last in {"startswith", "endswith"} and call.args:
        return conditions.machine_is(call.args[0], getattr(str, call.last))
    elif callee.role is Role.MACHINE or call.name in _MACHINE:
        return Opaque(role=Role.MACHINE)
    elif skips:
        frame.skip_unless(spoken | {SKIPPED})
    elif call.last in _ABOUT_SOFTWARE:
        return conditions.probe(f".{call.last}()", frozenset({SOFTWARE}))
    elif not targets and (read := with_role((callee, *given), Role.PROPERTY)):
        return read[0]  # `have_int8(dev.compute_version)` needs the GPU that it seems to ask for
    elif call.name == "pytest.raises" or call.last.startswith("assertRaises"):
        return Opaque(TOLERATED)
    elif tvm and (made := _made(call, targets, lambda text: frame.spelled(Const(text), node))):
        frame.use(UseKind.MENTIONS, targets_in([made]))
        return made
    elif _ASKS.search(call.last) or _DEMANDS.search(call.last):
        frame.use(UseKind.MENTIONS, targets)
        asked = spoken | conditions.kinds_in(targets + devices)
        if asked & FAMILIES:  # `has_cpu_feature("sve")` says nothing of an x86 CPU
            asked -= {"cpu"}
        if call.last not in _BY_KIND and not tvm:
            asked |= {each.text for each in targets}
        frame.skip_unless(NONE if _ASKS.search(call.last) else asked)
        return conditions.probe(f".{call.last}()", asked)
    elif _CONNECTS.search(call.name):
        frame.use(UseKind.CONNECTS, [None])
    else:
        # Outside a function, what a decorator or a constant hands to unknown code is only being declared.
        declares = frame.constant and not frame.in_function
        acts = tvm or (not declares and (may_run_targets(call) or call.last in _ALLOCATES))
        sure = tuple(each for each in targets if tvm or each.sure)
        built = _act(frame, call, sure, devices, _held(given, Role.BUILT)) if acts else None
        return built or (Opaque("", spoken, spoken) if spoken else UNKNOWN)
    return UNKNOWN


def _act(frame: Frame, call: Call, targets: Targets, devices: Targets, built: Targets) -> Opaque | None:
    """Record a call that may build or run code, and return the module if it builds one."""
    tvm, runs = is_tvm(call.name), _RUNS.search(call.last) or (built and call.last in _LOADS)
    if not runs and (_BUILDS.search(call.last) or call.last == "load_module"):
        targets = targets or targets_in([frame.ambient] * tvm)
        frame.use(UseKind.MENTIONS if call.last in {"lower", "load_module"} else UseKind.BUILDS, targets)
        frame.ambient = either(targets) if targets else frame.ambient
        return Opaque(role=Role.BUILT, targets=targets)
    if runs or not (tvm or call.last in _ALLOCATES):
        frame.use(UseKind.RUNS if runs else UseKind.HANDS_ON, targets + built)
    else:
        frame.use(UseKind.MENTIONS, targets)
    frame.use(UseKind.ALLOCATES, devices if runs or not tvm or call.last in _ALLOCATES else ())
    return None


def _held(given: list[Value], role: Role) -> Targets:
    return tuple(target for each in with_role(given, role) for target in each.targets)


def _made(call: Call, targets: Targets, spell: Callable[[str], Value]) -> Value | None:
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
