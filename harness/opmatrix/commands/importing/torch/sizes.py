"""Works out the sizes in an exported program, which may be expressions of its dynamic dimensions."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from opmatrix.base.errors import InputError
from opmatrix.commands.importing.layer import LeftOut

_SYMBOL = re.compile(r"Symbol\('(\w+)'[^()]*\)")
_LARGEST = 2**63
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Integer": int,
    "Rational": Fraction,
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": lambda base, power: Fraction(base) ** power if abs(power) < 64 else math.inf,
    "Max": max,
    "Min": min,
    "CeilDiv": lambda a, b: -(-a // b),
    "ModularIndexing": lambda a, b, c: a // b % c,
    "ToFloat": Fraction,
    "TruncToInt": math.trunc,
    **dict.fromkeys(("IntTrueDiv", "FloatTrueDiv"), Fraction),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("floor", "FloorToInt"), math.floor),
    **dict.fromkeys(("ceiling", "CeilToInt"), math.ceil),
}


class Sizes:
    """Gives each dynamic dimension the value that `--dim` sets, or else that of the example input."""

    def __init__(self, program: Mapping[str, Any], given: Mapping[str, int]) -> None:
        graph = program["graph_module"]["graph"]
        self.symbols: dict[str, str] = {}
        """The symbol for each name that `--dim` takes: `INPUT.AXIS`, or the symbol itself."""
        self.examples: dict[str, int] = {}
        """The example's size for each `INPUT.AXIS` that isn't set."""
        self._values: dict[str, int] = {}
        for name in (each["as_tensor"]["name"] for each in graph["inputs"] if "as_tensor" in each):
            for axis, size in enumerate(graph["tensor_values"][name]["sizes"]):
                if (found := _SYMBOL.findall(size.get("as_expr", {}).get("expr_str", ""))) and _hint(size):
                    self.examples[f"{name}.{axis}"] = _hint(size)
                    if _SYMBOL.fullmatch(size["as_expr"]["expr_str"]):
                        self.symbols |= {f"{name}.{axis}": found[0], found[0]: found[0]}
                        self._values[found[0]] = _hint(size)
        self._set: dict[str, int] = {}
        for name in given.keys() & self.symbols.keys():
            limits = program["range_constraints"].get(symbol := self.symbols[name], {})
            most = limits.get("max_val") or _LARGEST
            least = limits.get("min_val") or 0
            if not (least if least > 2 else 0) <= given[name] <= most:  # export writes 2 for "any size"
                raise InputError(f"--dim {name}={given[name]} is outside the range that it was exported for")
            if self._set.setdefault(symbol, given[name]) != given[name]:
                raise InputError(f"--dim gives two sizes to {symbol}, which is also {name}")
        self._values |= self._set
        self.examples = {
            it: size for it, size in self.examples.items() if self.symbols.get(it) not in self._set
        }

    def value(self, size: Mapping[str, Any]) -> int:
        if "as_int" in size:
            return int(size["as_int"])
        text = size["as_expr"]["expr_str"]
        symbols = set(_SYMBOL.findall(text))
        if symbols.isdisjoint(self._set) and _hint(size):
            return _hint(size)
        if not symbols <= self._values.keys():
            raise LeftOut("its sizes depend on the data")
        try:
            return int(self._compute(ast.parse(text, mode="eval").body))
        except (SyntaxError, RecursionError, MemoryError, KeyError):
            raise LeftOut("its sizes are expressions that can't be worked out") from None

    def _compute(self, node: ast.expr) -> Any:
        """Do the arithmetic of a parsed expression. Nothing in it is executed."""
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.UnaryOp(ast.USub(), operand):
                return -self._compute(operand)
            case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
                return self._values[name]
            case ast.Call(ast.Name(name), arguments):
                value = Fraction(_FUNCTIONS[name](*map(self._compute, arguments)))
                if max(abs(value.numerator), value.denominator) < _LARGEST:
                    return value
        raise SyntaxError


def _hint(size: Mapping[str, Any]) -> int:
    return int((size["as_expr"].get("hint") or {}).get("as_int", 0))
