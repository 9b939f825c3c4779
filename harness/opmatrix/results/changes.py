"""Compares the cases of runs with those of earlier runs, for `--base`."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from opmatrix.base.outcome import Outcome
from opmatrix.results.merge import missing_shards, skipped_jobs
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.setups import setup_changes
from opmatrix.results.summary import counted

_NOT_EXECUTED, _EMULATED, _NATIVE = range(3)
_MOST_UNFOLDED = 5
_BEFORE = {Outcome.PASSED: "passed before", Outcome.FAILED: "failed before"}
_OF_FAST_MODE = ", which are of fast mode"
_FAST = "it ran in full mode, and this run in fast mode"


@dataclass(frozen=True)
class Change:
    run: RecordedRun
    record: CaseResult
    remark: str = ""
    alike: int = 0
    """How many further cases of its target and job this change stands for."""
    planned: bool = True
    """Whether the later runs planned this case in the same job."""

    @property
    def undrawn(self) -> bool:
        """Whether the base only explored this case, and the later runs didn't draw it. That is no loss."""
        return self.record.explored and not self.planned

    @property
    def detail(self) -> str:
        """What a report prints after the case's id."""
        others = f"and {self.alike:,} more cases of {self.record.target} " if self.alike else ""
        return f"{others}({self.run.group}): {self.remark}"


@dataclass(frozen=True)
class Changes:
    failing: Sequence[Change]
    fixed: Sequence[Change]
    excused: Sequence[Change]
    """The cases that passed in the base, and now end as known failures."""
    lost: Sequence[Change]
    """The cases that no longer run. Their records are the base's, and each remark says what happened."""
    not_compared: Sequence[str]
    """Sentences that count the base's cases which this kind of run isn't meant to have."""
    setup: Sequence[str]
    """What else changed in each job, such as the commit, a library or the CPU."""

    def titled(self) -> dict[str, Sequence[Change]]:
        excused = {"newly known failures": self.excused} if self.excused else {}
        return {
            "newly failing": self.failing,
            **excused,
            "newly fixed": self.fixed,
            "no longer run": self.lost,
        }


def case_count(changes: Iterable[Change]) -> int:
    return sum(1 + each.alike for each in changes)


def compare(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> Changes:
    before = {
        key: (run, record)
        for run in base
        for record in run.records
        if record.executed or record.outcome is Outcome.FAILED
        for key in _keys(run, record)
    }
    failing, fixed, excused = [], [], []
    for run in runs:
        for record in run.records:
            earlier = next((before[key] for key in _keys(run, record) if key in before), None)
            was = earlier[1].outcome if earlier else None
            if record.outcome is Outcome.FAILED and was is not Outcome.FAILED:
                failing.append(Change(run, record, _history(earlier, run, record)))
            elif record.outcome is Outcome.PASSED and was in {Outcome.FAILED, Outcome.KNOWN_FAILURE}:
                fixed.append(Change(run, record, _history(earlier, run, record)))
            elif record.outcome is Outcome.KNOWN_FAILURE and was is Outcome.PASSED:
                excused.append(Change(run, record, _history(earlier, run, record)))
    lost, not_compared = _sort_losses(lost_cases(base, runs), runs)
    return Changes(failing, fixed, excused, list(_folded(lost)), not_compared, setup_changes(base, runs))


def _history(earlier: tuple[RecordedRun, CaseResult] | None, run: RecordedRun, record: CaseResult) -> str:
    """Says how a case ended in the base, and what was different for this one case."""
    if not earlier:
        return "didn't run before"
    old_run, old = earlier
    place = f" in {old_run.group}" if old_run.group != run.group else ""
    remarks = [f"{_BEFORE.get(old.outcome, 'was a known failure')}{place}"]
    pairs = {
        "CPU": (old_run.host.cpu, run.host.cpu),
        "implementation": (old.implementation, record.implementation),
        "thread count": (old.threads, record.threads),
    }
    remarks += [
        f"its {name} changed from {was} to {now}"
        for name, (was, now) in pairs.items()
        if was and now and was != now
    ]
    failed = dict.fromkeys(each.check for each in record.findings if each.check in record.checks)
    if old.checks and (new := [each for each in failed if each not in old.checks]):
        remarks.append(f"the base didn't check {', '.join(new)}")
    return "; ".join(remarks)


def _sort_losses(losses: Iterable[Change], runs: Sequence[RecordedRun]) -> tuple[list[Change], list[str]]:
    """Returns the real losses, and sentences on the cases that these runs aren't meant to have."""
    fast = [run for run in runs if run.header.mode == "fast"]
    sampled_by_fast = {key for run in fast for case in run.cases for key in _cells(run, case)}
    skipped = skipped_jobs(runs)
    files = {name: digest for run in runs for name, digest in run.header.tested.files.items()}
    lost, excused, edited = [], Counter[str](), set()
    for each in losses:
        header = each.run.header
        if each.planned:
            lost.append(each)
        elif each.undrawn:
            excused["it explored workloads that this run didn't draw"] += 1
        elif header.job in skipped:
            excused[f"this kind of run skips the job {header.job}"] += 1
        elif header.mode == "full" and not sampled_by_fast.isdisjoint(_cells(each.run, each.record)):
            excused[_FAST] += 1
            matrix = each.record.id.partition("::")[0]
            if matrix in files and header.tested.files.get(matrix, files[matrix]) != files[matrix]:
                edited.add(matrix)
        else:
            lost.append(replace(each, remark=each.remark.removesuffix(_OF_FAST_MODE)))
    caveat = f"; {', '.join(sorted(edited))} changed, so some of them may have been removed"
    return lost, [
        f"{counted(count, 'case')} of the base: {why}{caveat if edited and why == _FAST else ''}"
        for why, count in excused.items()
    ]


def _cells(run: RecordedRun, case: CaseResult) -> tuple[Hashable, Hashable]:
    """Fast mode keeps a case of each operator, dtype and target, so the loss of all of them is real."""
    return (case.op, case.dtype, case.target, run.group), (case.op, case.dtype, case.resolved)


def _folded(losses: Iterable[Change]) -> Iterator[Change]:
    """Lets one case stand for the many that a target lost for one reason."""
    groups = defaultdict(list)
    for each in losses:
        groups[each.run.group, each.record.target, each.remark].append(each)
    for own in groups.values():
        yield from own if len(own) <= _MOST_UNFOLDED else [replace(own[0], alike=len(own) - 1)]


def lost_cases(base: Sequence[RecordedRun], runs: Sequence[RecordedRun]) -> Iterator[Change]:
    """Yields the base's cases that now run neither by id in their group, nor as the same code elsewhere."""
    now: dict[Hashable, int] = defaultdict(int)
    latest: dict[Hashable, CaseResult] = {}
    for run in runs:
        for record, standing in with_stand_ins(run):
            for key in _keys(run, record):
                now[key], latest[key] = max(now[key], _level(standing)), record
    planned = {(case.id, run.group) for run in runs for case in run.cases}
    for run in base:
        absence = _absence(run, runs)
        for record in run.records:
            keys = _keys(run, record)
            if record.executed and max(now[key] for key in keys) < _level(record):
                remark = _why_lost(latest[keys[0]]) if keys[0] in latest else absence
                yield Change(run, record, remark, planned=keys[0] in planned)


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
    if any(missing_shards(later)) or not all(run.end for run in later):
        return "absent from the results, which are incomplete"
    if any(run.header.mode != "fast" for run in later):
        return "absent from the results"
    if base.header.mode == "full":
        return f"absent from the results{_OF_FAST_MODE}"
    return "absent from the results, either removed or no longer chosen by fast mode"
