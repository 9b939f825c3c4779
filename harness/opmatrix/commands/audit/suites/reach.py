"""Tells from its words alone whether a function could come to a target. Most can't, and aren't followed."""

import ast
import re
from collections.abc import Iterable, Sequence

from opmatrix.commands.audit.suites.spelling import MENTION
from opmatrix.commands.audit.suites.values import (
    Call,
    Column,
    Function,
    Opaque,
    Scope,
    Spelled,
    Value,
    leaves,
)

_WORD = re.compile(rb"\w+")


def lines_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or node.lineno) + 1)


class Reach:
    def __init__(self, module: Scope, source: bytes) -> None:
        self._module = module
        self._lines = source.splitlines()
        self._words: dict[Function, set[str] | None] = {}

    def has_target(self, values: Iterable[Value], owners: Sequence[Scope]) -> bool:
        """Whether these values may lead to a target, erring towards yes. Names are looked up in `owners`."""
        queue, seen = list(leaves(values)), set[Function | Scope | Call]()
        while queue:
            value = queue.pop()
            if isinstance(value, Column):
                value = value.call
            if isinstance(value, Spelled) or (isinstance(value, Opaque) and value.targets):
                return True
            if not isinstance(value, Function | Scope | Call) or value in seen:
                continue
            seen.add(value)
            if isinstance(value, Call):
                queue += leaves(value.everything)
            elif isinstance(value, Scope):
                queue += leaves(value.names.values())
            elif (words := self._words_of(value)) is None:
                return True
            else:
                queue += leaves(value.defaults.values())
                for scope in (value.scope, *owners):
                    queue += leaves(scope.names[word] for word in words & scope.names.keys())
        return False

    def _words_of(self, function: Function) -> set[str] | None:
        """Return the words in a function's source, or `None` if it spells a target or they can't be read."""
        if function not in self._words:
            span = lines_of(function.node)
            text = b"\n".join(self._lines[span.start - 1 : span.stop - 1])
            imports = b"import " in text
            opaque = function.scope.path != self._module.path or imports or not text.isascii()
            words = None if opaque or MENTION.search(text) else set(map(bytes.decode, _WORD.findall(text)))
            self._words[function] = words
        return self._words[function]
