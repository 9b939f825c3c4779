"""Compares runs with earlier ones, for `--base`."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from opmatrix.base.outcome import Outcome
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun

_NOT_EXECUTED, _EMULATED, _NATIVE = range(3)


@dataclass(frozen=True)
class Change:
    run: RecordedRun
    record: CaseResult
    remark: str = ""


@dataclass(frozen=True)
class Changes:
    failing: Sequence[Change]
    fixed: Sequence[Change]
    lost: Sequence[Change]
    """The cases that no longer run. Their records are the base's, and each remark says what happened."""

    def titled(self) -> dict[str, Sequence[Change]]:
        return {"newly failing": self.failing, "newly fixed": self.fixed, "no longer run": self.lost}


def compare(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> Changes:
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


def lost_cases(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> Iterator[Change]:
    """Yields the base's cases that now run neither by id in their group, nor as the same code elsewhere."""
    now: dict[Hashable, int] = defaultdict(int)
    latest: dict[Hashable, CaseResult] = {}
    for run in runs:
        for record, standing in with_stand_ins(run):
            for key in _keys(run, record):
                now[key], latest[key] = max(now[key], _level(standing)), record
    for run in base:
        absence = _absence(run, runs)
        for record in run.records:
            keys = _keys(run, record)
            if record.executed and max(now[key] for key in keys) < _level(record):
                yield Change(run, record, _why_lost(latest[keys[0]]) if keys[0] in latest else absence)


def with_stand_ins(run: RecordedRun) -> Iterator[tuple[CaseResult, CaseResult]]:
    """Pairs each record with that of the case which ran in its place, or else with itself."""
    by_id = {each.id: each for each in run.records}
    return ((each, by_id.get(each.duplicate_of or "", each)) for each in run.records)


def code_of(op: str, params: Mapping[str, object], resolved: str) -> tuple[str, str, str]:
    return op, json.dumps(params, sort_keys=True), resolved


def _keys(run: RecordedRun, record: CaseResult) -> tuple[Hashable, Hashable]:
    return (record.id, run.group), code_of(record.op, record.params, record.resolved)


def _level(record: CaseResult) -> int:
    return (_EMULATED if record.emulated else _NATIVE) if record.executed else _NOT_EXECUTED


def _why_lost(record: CaseResult) -> str:
    if record.emulated:
        return "only emulated"
    cause = record.reason.partition(";")[0]
    return f"{record.outcome.replace('_', ' ')}{cause and f': {cause}'}"


def _absence(base: RecordedRun, runs: Sequence[RecordedRun]) -> str:
    later = [run for run in runs if run.group == base.group]
    if not later:
        return f"absent, as are all results of {base.group}"
    if base.header.mode == "full" and all(run.header.mode == "fast" for run in later):
        return "absent from the results, which are of fast mode"
    return "absent from the results"
