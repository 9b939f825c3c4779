"""What differs between a base run and a later one."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from opmatrix.results.records import Record, Run
from opmatrix.results.verdict import Outcome

_NOT, _EMULATED, _NATIVE = range(3)


@dataclass(frozen=True)
class Change:
    run: Run
    record: Record
    remark: str = ""


@dataclass(frozen=True)
class Changes:
    failing: Sequence[Change]
    fixed: Sequence[Change]
    lost: Sequence[Change]
    """With the base's records, and what has become of each."""

    def titled(self) -> dict[str, Sequence[Change]]:
        return {"newly failing": self.failing, "newly fixed": self.fixed, "no longer run": self.lost}


def compare(base: Sequence[Run], runs: Sequence[Run]) -> Changes:
    before = {
        key: record
        for run in base
        for record in run.records
        if record.executed or record.outcome is Outcome.FAILED
        for key in _keys(run, record)
    }
    failing, fixed = [], []
    for run in runs:
        for record in run.records:
            earlier = next((before[key].outcome for key in _keys(run, record) if key in before), None)
            was = f"was {earlier.replace('_', ' ')}" if earlier else "didn't run before"
            if record.outcome is Outcome.FAILED and earlier is not Outcome.FAILED:
                failing.append(Change(run, record, was))
            elif record.outcome is Outcome.PASSED and earlier in {Outcome.FAILED, Outcome.KNOWN_FAILURE}:
                fixed.append(Change(run, record, was))
    return Changes(failing, fixed, list(lost_cases(base, runs)))


def lost_cases(base: Sequence[Run], runs: Sequence[Run]) -> Iterator[Change]:
    """A case still runs if its id does in that job or on that kind of machine, or its code under any id."""
    now: dict[Hashable, int] = defaultdict(int)
    fates: dict[Hashable, Record] = {}
    for run in runs:
        for record, standing in with_stand_ins(run):
            for key in _keys(run, record):
                now[key], fates[key] = max(now[key], _level(standing)), record
    for run in base:
        absence = _absence(run, runs)
        for record in run.records:
            keys = _keys(run, record)
            if record.executed and max(now[key] for key in keys) < _level(record):
                yield Change(run, record, _fate(fates[keys[0]]) if keys[0] in fates else absence)


def with_stand_ins(run: Run) -> Iterator[tuple[Record, Record]]:
    """Each record, with the one that ran in its place or else itself."""
    by_id = {each.id: each for each in run.records}
    return ((each, by_id.get(each.duplicate_of or "", each)) for each in run.records)


def code_of(op: str, params: Mapping[str, object], resolved: str) -> tuple[str, str, str]:
    return op, json.dumps(params, sort_keys=True), resolved


def _keys(run: Run, record: Record) -> tuple[Hashable, Hashable]:
    return (record.id, run.group), code_of(record.op, record.params, record.resolved)


def _level(record: Record) -> int:
    """An earlier release didn't name a duplicate's stand-in, but called it one only if that had run."""
    if record.outcome is Outcome.DUPLICATE:
        return _NATIVE
    return (_EMULATED if record.emulated else _NATIVE) if record.executed else _NOT


def _fate(record: Record) -> str:
    if record.emulated:
        return "only emulated"
    cause = record.reason.partition(";")[0]
    return f"{record.outcome.replace('_', ' ')}{cause and f': {cause}'}"


def _absence(base: Run, runs: Sequence[Run]) -> str:
    later = [run for run in runs if run.group == base.group]
    if not later:
        return f"absent, as are all results of {base.group}"
    if base.header.mode == "full" and all(run.header.mode == "fast" for run in later):
        return "absent from the results, which are of fast mode"
    return "absent from the results"
