"""Reads a lowered Relax function as the PrimFunc calls that it makes for one workload.

Anything else that the function does is an error, because skipping it would run different code than
TVM would.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import tvm
from tvm import relax, tirx

import opmatrix
from opmatrix import WrongSignature
from opmatrix.toolkit import arguments_of

# TVM 0.26 has the first name of each pair, and 0.27 the second.
_ANALYZER = (getattr(tvm, "arith", None) or tvm.sym).Analyzer
_CONSTANT = getattr(relax, "Constant", None) or tvm.ir.GenericConst


class NeedsVirtualMachine(Exception):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"opmatrix calls a Relax function's PrimFuncs itself, and can't follow {what}; "
            "to run it on Relax's virtual machine, call that from an @opmatrix.kernel"
        )


@dataclass(frozen=True, eq=False)
class Storage:
    """The memory of an input, of a temporary, or of a constant, which also has its `content`."""

    nbytes: int
    content: bytes | None = None


@dataclass(frozen=True)
class View:
    """A dense tensor that starts at the first byte of its storage."""

    storage: Storage
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        return _nbytes(self.shape, self.dtype)


@dataclass(frozen=True)
class KernelCall:
    """A call of a PrimFunc. Each argument is a `View`, or a number as a TVM constant."""

    symbol: str
    arguments: tuple[Any, ...]

    @property
    def tensors(self) -> tuple[View, ...]:
        return tuple(each for each in self.arguments if isinstance(each, View))


@dataclass(frozen=True)
class CallGraph:
    inputs: dict[str, View]
    steps: list[KernelCall]
    outputs: dict[str, View]


def read_graph(module: Any, entry: str, params: opmatrix.Params) -> CallGraph:
    """Follow the function `entry` on the operator's tensors. Raise `WrongSignature` if they don't fit it."""
    stored = {name: each.stored for name, each in arguments_of(params).items()}
    inputs = {name: _allocated(stored[name].shape, stored[name].dtype) for name in params.inputs()}
    function, frame = module[entry], _Frame(module, [])
    if len(function.params) != len(inputs):
        raise WrongSignature(
            f"the Relax function takes {len(function.params)} tensors, expected {', '.join(inputs)}; "
            "it returns the output"
        )
    if mismatch := frame.bind(list(inputs), function.params, list(inputs.values())):
        raise WrongSignature(mismatch)

    returned, expected = frame.value(function.body), list(stored.items())[len(inputs) :]
    # TVM's importer of PyTorch models returns even one output in a tuple.
    outputs = returned if isinstance(returned, tuple) else (returned,)
    if len(outputs) != len(expected) or not all(isinstance(each, View) for each in outputs):
        wanted = f"a tuple of {', '.join(params.named_outputs())}" if expected[1:] else "one tensor"
        raise WrongSignature(f"the Relax function returns {function.ret_ty}, expected {wanted}")
    for output, (name, tensor) in zip(outputs, expected, strict=True):
        for what, own, right in ("shape", output.shape, tensor.shape), ("dtype", output.dtype, tensor.dtype):
            if own != right:
                raise WrongSignature(f"{name} has the {what} {own}, expected {right}")
    return CallGraph(inputs, frame.steps, dict(zip(params.named_outputs(), outputs, strict=True)))


@dataclass
class _Frame:
    """One call of a Relax function: the values of its variables, and of its symbolic extents."""

    module: Any
    steps: list[KernelCall]
    variables: dict[Any, Any] = field(default_factory=dict)
    extents: Any = field(default_factory=_ANALYZER)

    def bind(self, names: Sequence[str], variables: Sequence[Any], values: Sequence[Any]) -> str:
        """Give variables their values. Return what doesn't fit a variable's type, or nothing if all fits."""
        for variable, value in zip(variables, values, strict=True):
            self.variables[variable] = value
            self._learn_extents(variable, value)
        mismatches = map(self._mismatch, names, (each.ty for each in variables), values)
        return next(filter(None, mismatches), "")

    def value(self, expr: Any) -> Any:
        """Evaluate an expression to a `View`, a number, or a tuple. A shape is a tuple of numbers."""
        if isinstance(expr.ty, tvm.ir.PrimType) and not _calls_a_function(expr):
            return self._number(expr)
        match expr:
            case relax.Var():
                return self.variables[expr]
            case relax.SeqExpr():
                for binding in (each for block in expr.blocks for each in block.bindings):
                    self._assign([binding.var], [self.value(binding.value)])
                return self.value(expr.body)
            case relax.Tuple():
                return tuple(map(self.value, expr.fields))
            case relax.TupleGetItem():
                return self.value(expr.tuple_value)[expr.index]
            case relax.ShapeExpr():
                return tuple(map(self._number, expr.values))
            case relax.If():
                raise NeedsVirtualMachine("a branch (relax.If)")
            case tvm.ir.Call():
                return self._call(expr)
        if isinstance(expr, _CONSTANT) and isinstance(expr.ty, relax.TensorType):
            return _constant(expr.data if hasattr(relax, "Constant") else expr.value)
        raise NeedsVirtualMachine(f"a value of the type {type(expr).__name__}")

    def _call(self, call: Any) -> Any:
        if isinstance(call.op, tvm.ir.Op):
            return self._operator(call)
        if not isinstance(call.op, tvm.ir.GlobalVar):
            raise NeedsVirtualMachine(f"a call of {getattr(call.op, 'global_symbol', 'a closure')}")
        function, arguments = self.module[call.op], [self.value(each) for each in call.args]
        if isinstance(function, relax.Function):
            frame = _Frame(self.module, self.steps)
            frame._assign(function.params, arguments)
            return frame.value(function.body)
        if not isinstance(function, tirx.PrimFunc) or any(isinstance(each, tuple) for each in arguments):
            raise NeedsVirtualMachine(f"the call of {call.op.name_hint}")
        self.steps.append(KernelCall(str(function.attrs["global_symbol"]), tuple(arguments)))
        return ()

    def _operator(self, call: Any) -> Any:
        match call.op.name:
            case "relax.builtin.alloc_tensor":
                if (scope := call.args[3].value) != "global":
                    raise NeedsVirtualMachine(f"a tensor in {scope} memory")
                return _allocated(self._shape(call.args[0]), str(call.ty.dtype))
            case "relax.memory.view" if self.value(call.args[3]):
                raise NeedsVirtualMachine("relax.memory.view with an offset")
            case "relax.reshape" | "relax.memory.view":
                view = View(self.value(call.args[0]).storage, self._shape(call.ty.shape), str(call.ty.dtype))
                if view.nbytes > view.storage.nbytes:
                    raise ValueError(f"{call.op.name} takes {view.nbytes} bytes of {view.storage.nbytes}")
                return view
            case "relax.null_value":
                return ()
            case "relax.shape_of":
                return tuple(tirx.const(each, "int64") for each in self.value(call.args[0]).shape)
        raise NeedsVirtualMachine(f"{call.op.name}, which TVM's pipeline doesn't turn into a PrimFunc")

    def _assign(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        """Bind variables inside the graph. A `match_cast` that fails is an error on the VM too."""
        if mismatch := self.bind([f"the variable {each.name}" for each in variables], variables, values):
            raise ValueError(mismatch)

    def _learn_extents(self, variable: Any, value: Any) -> None:
        """Bind each symbolic extent in a variable's type to the value's size, unless it is bound already."""
        pairs = [(variable, value)] if isinstance(value, tirx.IntImm | tirx.FloatImm) else []
        for kind, each in _leaves(variable.ty, value):
            pairs += zip(_extents(kind), each.shape if isinstance(each, View) else each, strict=False)
        for extent, size in pairs:
            if isinstance(extent, tvm.ir.Var) and self.extents.simplify(extent).same_as(extent):
                self.extents.bind(extent, tirx.const(getattr(size, "value", size), str(extent.ty)))

    def _mismatch(self, name: str, declared: Any, value: Any) -> str:
        if isinstance(value, View) and not isinstance(declared, relax.TensorType | relax.AnyType):
            return f"{name} has the type {declared}, expected a tensor"
        for kind, each in _leaves(declared, value):
            shape = each.shape if isinstance(each, View) else tuple(map(int, each))
            if kind.ndim not in {-1, len(shape)}:
                return f"{name} has the type {kind}, expected the shape {shape}"
            if (own := tuple(int(self._number(size)) for size in _extents(kind))) and own != shape:
                return f"{name} has the shape {own}, expected {shape}"
            if isinstance(each, View) and kind.dtype is not None and str(kind.dtype) != each.dtype:
                return f"{name} has the dtype {kind.dtype}, expected {each.dtype}"
        return ""

    def _shape(self, expr: Any) -> tuple[int, ...]:
        return tuple(map(int, self.value(expr)))

    def _number(self, expr: Any) -> Any:
        if not isinstance(number := self.extents.simplify(expr), tirx.IntImm | tirx.FloatImm):
            raise NeedsVirtualMachine(f"the number {expr}, which the inputs' shapes don't determine")
        return number


def _calls_a_function(expr: Any) -> bool:
    """Whether this is a call of a function or of a Relax operator, as against arithmetic on numbers."""
    if not isinstance(expr, tvm.ir.Call):
        return False
    return not isinstance(expr.op, tvm.ir.Op) or bool(expr.op.name.startswith("relax."))


def _leaves(declared: Any, value: Any) -> list[tuple[Any, Any]]:
    """Pair each tensor and shape in a value with the type that is declared for it."""
    if isinstance(declared, tvm.ir.TupleType) and isinstance(value, tuple):
        return [leaf for pair in zip(declared.fields, value, strict=False) for leaf in _leaves(*pair)]
    return [(declared, value)] if isinstance(declared, relax.TensorType | relax.ShapeType) else []


def _extents(declared: Any) -> Any:
    """Return the extents in the type of a tensor or a shape, or none if the type doesn't state them."""
    listing = declared.shape if isinstance(declared, relax.TensorType) else declared
    return getattr(listing, "values", None) or ()


def _nbytes(shape: tuple[int, ...], dtype: str) -> int:
    return math.prod(shape) * int(tvm.DataType(dtype).itemsize)


def _allocated(shape: tuple[int, ...], dtype: str) -> View:
    return View(Storage(_nbytes(shape, dtype)), shape, dtype)


def _constant(tensor: Any) -> View:
    if tensor.dtype.bits < 8:
        raise NeedsVirtualMachine(f"a constant of {tensor.dtype}")
    content = tensor.numpy().tobytes()
    return View(Storage(len(content), content), tuple(map(int, tensor.shape)), str(tensor.dtype))
