"""Draws the generated workloads of `--matrix-explore` for one operator of a matrix.

Each draw depends on the seed, the matrix's name, the operator's rows and the earlier draws. It doesn't depend
on how many are wanted, nor on the targets, the mode or the host.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic_core import to_json

from opmatrix.api.draw import Draw
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.api.registry import Operator
from opmatrix.base.errors import InputError, unknown
from opmatrix.matrix.fields import FieldDrawer, schema_of
from opmatrix.matrix.model import Workload
from opmatrix.matrix.workloads import ExpandedRow, describe


@dataclass(frozen=True)
class Exploration:
    """The seed and the number of workloads with which a run explores one matrix."""

    seed: int
    counts: Mapping[str, int]
    """How many workloads to draw for each operator."""


class _Budget(NamedTuple):
    """A range of sizes, in elements, and the long extents that a thin workload of that size may have."""

    least: int
    most: int
    long: tuple[int, ...] = ()

    def allows(self, workload: Workload) -> bool:
        products = _PRODUCTS_PER_ELEMENT * self.most
        return self.least <= workload.elements <= self.most and workload.products <= products


_PRODUCTS_PER_ELEMENT = 32
_TOP = _Budget(0, 2**19)
_BUDGETS = (
    *[_Budget(0, 2**11)] * 5,
    *[_Budget(2**7, 2**14)] * 6,
    *[_Budget(2**11, 2**15)] * 4,
    *[_Budget(2**13, 2**17)] * 2,
    *[_Budget(2**11, 2**15, (128, 256, 256, 512, 1024, 2048, 4096))] * 2,
    _Budget(2**16, _TOP.most, (256, 256, 512, 16384, 32768, 65536, 65536)),
)
"""Each draw takes one of these, so most workloads are small and one in twenty is large."""
_MOST_ELEMENTS = 2**24
_TRIES = 50
_MOST_FRUITLESS = 30
"""After this many draws in a row find nothing new, the operator is assumed to have no more workloads."""
_MOST_EXAMPLES = 32


class Found(NamedTuple):
    params: Params
    workload: Workload


class Explorer:
    def __init__(self, operator: Operator, rows: Mapping[int, Sequence[ExpandedRow]], key: str) -> None:
        """`rows` has the declared rows of each of the operator's suites, by the suite's number."""
        self._operator, self._key = operator, key
        self._schema = schema_of(operator.params)
        declared = [row.workload for each in rows.values() for row in each]
        self._taken = {each.id for each in declared}
        self._examples: dict[str, dict[int, list[ExpandedRow]]] = defaultdict(lambda: defaultdict(list))
        for suite, each in rows.items():
            for row in sorted(each, key=lambda it: _hash(key, it.workload.id)):
                if len(kept := self._examples[row.workload.dtype][suite]) < _MOST_EXAMPLES:
                    kept.append(row)
        # An operator may have no workload as small as the usual budgets, but its rows show what it needs.
        sizes = [max(it.elements, it.products // _PRODUCTS_PER_ELEMENT) for it in declared if not it.empty]
        self._last_resort = _Budget(0, min(max(_TOP.most, 4 * min(sizes, default=0)), _MOST_ELEMENTS))

    def __iter__(self) -> Iterator[tuple[int, Found]]:
        """Yield new workloads, each with the number of the suite that it joins, until none can be found."""
        fruitless = 0
        for number, dtype in enumerate(itertools.cycle(sorted(self._examples))):
            key, suites = f"{self._key} {number}", self._examples[dtype]
            # Choose by the least hash, which unlike an index seldom changes when a row is added.
            suite = min(suites, key=lambda each: _hash(key, each))
            example = min(suites[suite], key=lambda each: _hash(key, each.workload.id))
            if found := self._find(key, example):
                fruitless = 0
                self._taken.add(found.workload.id)
                yield suite, found
            elif (fruitless := fruitless + 1) == _MOST_FRUITLESS:
                return

    def _find(self, key: str, example: ExpandedRow) -> Found | None:
        dumped = example.params.model_dump(mode="json")
        # Keep the example's dtypes, including a cast's result and an accumulator.
        held = {name: it for name, it in example.params if isinstance(it, str) and it in DTYPES}
        # Also keep any parameter that the example's JSON omits, since kernels need not support it.
        held |= {name: it for name, it in example.params if name not in dumped}
        for whole in (Draw(key).choice(*_BUDGETS), _TOP, self._last_resort):
            draw = Draw(f"{key} {whole.most}", whole.long)
            fields, found, steered = FieldDrawer(self._schema, draw), None, False
            budget = whole if whole.long else whole._replace(least=0)
            for _ in range(_TRIES):
                steered |= bool(given := self._steer(draw))
                if self._fits(tried := self._build(fields.row(dumped, {**given, **held})), budget):
                    found = tried
                    break
                if tried and tried.workload.elements > whole.most:
                    budget = whole  # discarding only the large rows would leave mostly tiny ones
            if not steered and (not found or draw.chance(0.5)):
                start = found or Found(example.params, example.workload)
                found = self._walk(start, budget, fields, draw, held) or found
            if found:
                return found
        return None

    def _walk(
        self, at: Found, budget: _Budget, fields: FieldDrawer, draw: Draw, held: Mapping[str, Any]
    ) -> Found | None:
        """Find a new workload by changing a valid one a field or two at a time.

        Strict validators reject nearly every row that is drawn all at once, and those that they accept mostly
        have extents of 1.
        """
        names, found = [name for name in self._schema["properties"] if name not in held], None
        for _ in range(min(6 * len(names), _TRIES)):
            before = at.params.model_dump(mode="json")
            row = {**before, **held}
            for name in dict.fromkeys(draw.choice(*names) for _ in range(draw.choice(1, 1, 2))):
                row[name] = fields.field(name, before, row)
            tried = self._build(row)
            if tried and tried.workload.elements <= max(budget.most, at.workload.elements):
                at, found = tried, tried if self._fits(tried, budget) else found
        return found

    def _steer(self, draw: Draw) -> Mapping[str, Any]:
        operator, given = self._operator, self._operator.params.explore(draw)
        if not isinstance(given, Mapping):
            raise InputError("explore() must return a mapping of parameters to values", operator.origin.where)
        for name in given.keys() - (fields := operator.params.model_fields.keys()):
            raise InputError(f"explore(): {unknown('parameter', str(name), fields)}", operator.origin.where)
        return given

    def _build(self, row: Mapping[str, Any]) -> Found | None:
        # An operator that was written for sensible rows may refuse a blind guess by any exception.
        with suppress(Exception):
            params = self._operator.params.model_validate_json(to_json(row))
            if not (workload := describe(self._operator, params)).empty:
                return Found(params, workload)
        return None

    def _fits(self, found: Found | None, budget: _Budget) -> bool:
        return found is not None and budget.allows(found.workload) and found.workload.id not in self._taken


def _hash(key: str, item: object) -> bytes:
    return sha256(f"{key} {item}".encode()).digest()
