"""Works out which entries of a list really run, from what the code did in each entry's turn."""

import ast
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from opmatrix.commands.audit.suites.events import Event, UseKind, uses_in
from opmatrix.commands.audit.suites.hardware import NONE, SKIPPED, TOLERATED, Guards
from opmatrix.commands.audit.suites.lists import entry_of
from opmatrix.commands.audit.suites.spelling import keys_of, kind_of, read
from opmatrix.commands.audit.suites.values import UNKNOWN, Either, Value, guarded, targets_in, with_targets


class Turn(NamedTuple):
    """One pass of a loop, one case of a parametrized test, or one of several calls that are alike."""

    row: Value
    events: Sequence[Event]
    guards: Guards
    """The guards that held at the end of the turn."""

    def uses(self) -> list[Guards]:
        """Return the guards of each place where the turn built or ran its own target."""
        own = {each.text for each in targets_in([self.row])}
        found = (each for each in uses_in(self.events) if each.how <= UseKind.BUILDS)
        return [each.guards for each in found if each.target and each.target.text in own]


def guards_of(row: Value) -> Guards:
    """Return the guards that hold throughout a row's turn, because the row is in its list only under them."""
    return next((each.guards for each in targets_in([row])), NONE)


def stand_ins(rows: Sequence[Value]) -> tuple[Value, ...]:
    """Replace the rows that can give no finding by one row that may be any of them, to follow it only once.

    Those are the GPUs of TVM's default list, which are guarded, unless one shares its kind and device.
    """
    targets = {row: entry.target for row in rows if (entry := entry_of(row))}
    kin = {
        row: (kind_of(it.text), (spelled := read(it.text)) and keys_of(spelled))
        for row, it in targets.items()
    }
    counts = Counter(kin.values())
    alone = (row for row in list(targets)[1:] if kin[row][0] != "llvm" and counts[kin[row]] == 1)
    if not (idle := [row for row in alone if targets[row].text in targets[row].guards]):
        return tuple(rows)
    any_of_them = with_targets(guarded(idle[0], frozenset({TOLERATED})), lambda it: Either((it, UNKNOWN)))
    return tuple(any_of_them if row in idle else row for row in rows)


def rows_as_run(turns: Sequence[Turn]) -> list[Value]:
    """Guard each row as its uses were guarded. A row is skipped if only the other rows were used."""
    uses = [turn.uses() for turn in turns]
    unused = {SKIPPED} if any(uses) else set()
    return [
        guarded(turn.row, frozenset.intersection(*own) if own else turn.guards | unused)
        for turn, own in zip(turns, uses, strict=True)
    ]


def lone_call(node: ast.stmt) -> ast.Call | None:
    """Return the call of a statement that does nothing else, even if it is inside an `if` or a `with`."""
    match node:
        case ast.Expr(ast.Call() as call) | ast.Assert(ast.Call() as call):
            return call
        case ast.If(body=[inner], orelse=[]) | ast.With(body=[inner]):
            return lone_call(inner)
    return None
