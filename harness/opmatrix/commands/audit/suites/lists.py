"""Decides whether a sequence is a list of targets, and what its entries are."""

import re
from collections.abc import Sequence
from dataclasses import replace

from opmatrix.commands.audit.suites.events import ListEntry
from opmatrix.commands.audit.suites.spelling import TELLING_KINDS, kind_of, names_targets
from opmatrix.commands.audit.suites.values import (
    Const,
    Items,
    Opaque,
    Role,
    Spelled,
    Value,
    has_targets,
    leaves,
    text_of,
    with_role,
    with_targets,
)


def in_company(values: Sequence[Value]) -> Sequence[Value]:
    """Judge bare words by their neighbours: `cuda` is a target beside `llvm`, but not beside `cpu`."""
    spelled = [each for each in values if isinstance(each, Spelled)]
    kinds = {kind_of(each.text) for each in spelled}
    if not spelled:
        return values
    if "llvm" not in kinds and Const("cpu") in values:
        return [Const(each.text) if isinstance(each, Spelled) else each for each in values]
    telling = kinds.intersection(TELLING_KINDS)
    if len(spelled) == len(values) and len(telling) > 1:
        return [replace(each, sure=True) for each in spelled]
    return values


def called(name: str, value: Value) -> Value:
    """Mark a value's targets as sure if its variable or argument has a name such as `target`."""
    if names_targets(name) and has_targets(value):
        return with_targets(value, lambda each: replace(each, sure=True))
    return value


def suggests_targets(name: str) -> bool:
    return names_targets(name) or re.search(r"(?i)device|backend|^devs?$", name) is not None


def is_plural(name: str) -> bool:
    return (
        re.search(r"(?i)(target|tgt|device|backend)(s|_list)|all_(target|device|backend)", name) is not None
    )


def is_offered(rows: Sequence[Value], name: str) -> bool:
    """Whether these are targets to run on, and not just words to look for."""
    kinds = {kind_of(row.text) if isinstance(row, Spelled) else "" for row in rows}
    return suggests_targets(name) or ("llvm" in kinds and "" not in kinds)


def entries_of(rows: Sequence[Value], name: str) -> tuple[ListEntry, ...]:
    """Return a list's entries if it is one of targets. `name` is the list's, or its loop variable's."""
    entries = tuple(entry for row in rows if (entry := entry_of(row)))
    if not any(each.target.sure and kind_of(each.target.text) in TELLING_KINDS for each in entries):
        return ()
    other_words = any(isinstance(row, Const) and text_of(row) for row in rows)
    return () if other_words and not suggests_targets(name) else entries


def entry_of(row: Value) -> ListEntry | None:
    if isinstance(row, Spelled):
        return ListEntry(row, ())
    if not isinstance(row, Items) or not row.has_targets:
        return None
    for index, cell in enumerate(row.values):
        if entry := entry_of(cell):
            # A device follows from the target, so it doesn't tell two rows apart.
            others = [
                it for at, it in enumerate(row.values) if at != index and not with_role([it], Role.DEVICE)
            ]
            rest = (Const(index), *(with_targets(each, lambda target: Const(target.text)) for each in others))
            if not others:
                return entry
            if entry.rest == ():
                return ListEntry(entry.target, rest if all(map(_is_known, leaves(rest))) else None)
    return None


def _is_known(value: Value) -> bool:
    return not isinstance(value, Opaque) or value.name[:1] not in {"", "."}
