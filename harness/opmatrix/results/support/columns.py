"""The support table's columns. A column is a target on one kind of machine."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from opmatrix.base.outcome import Outcome
from opmatrix.results.changes import with_stand_ins
from opmatrix.results.merge import missing_shards
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun


@dataclass(eq=False)
class Column:
    target: str
    runs: list[RecordedRun] = field(default_factory=list)
    pairs: list[tuple[CaseResult, CaseResult]] = field(default_factory=list)
    """Each case, with the case that counts for it: itself, or the one that ran in place of a duplicate."""
    platform: str = ""
    """Its machines' architecture, with their system and jobs if those are needed to tell it apart."""
    incomplete: bool = False
    """Whether it may have further cases that no file lists, as when a shard is missing."""

    @property
    def subtitle(self) -> str:
        executed = [case for _, case in self.pairs if case.executed or case.emulated]
        emulated = bool(executed) and all(case.emulated for case in executed)
        return f"{'emulated on ' * emulated}{self.platform}{', incomplete' * self.incomplete}"

    def facts(self) -> list[str]:
        """Says what the target resolved to, on which CPUs and GPUs, and with which libraries."""
        counted = [case for _, case in self.pairs]
        twins = _distinct(case.target for case in counted if case.target != self.target)
        hosts = (run.host for run in self.runs)
        machines = (
            ", ".join(filter(None, [str(it), it.llvm_cpu, *(gpu.name for gpu in it.gpus or ())]))
            for it in hosts
        )
        return [
            _distinct(case.resolved for case, _ in self.pairs) + (twins and f" (the same code as {twins})"),
            _distinct(machines),
            ", ".join(dict.fromkeys(" ".join(each) for case in counted for each in case.libraries.items())),
        ]


def columns_of(runs: Sequence[RecordedRun]) -> list[Column]:
    """Jobs share a target's column only if they have one platform, and ran it as the same code."""
    by_job: dict[tuple[str, str], Column] = {}
    lacking = {group for group, *_ in missing_shards(runs)}
    for run in runs:
        own = defaultdict(list)
        missing = ((case, case) for case in run.cases[len(run.records) :])
        for case, counted in (*with_stand_ins(run), *missing):
            own[case.target].append((case, counted))
        for target, pairs in own.items():
            by_job.setdefault((run.group, target), Column(target)).runs.append(run)
            by_job[run.group, target].pairs += pairs
        if not run.header.has_plan or not (run.end or run.header.planned):
            lacking.add(run.group)
    merged: dict[Hashable, Column] = {}
    for (group, target), part in by_job.items():
        code = frozenset(case.resolved for case, _ in part.pairs if case.resolved)
        emulators = frozenset(case.emulator for _, case in part.pairs if case.emulator)
        column = merged.setdefault((target, part.runs[0].host.platform, code, emulators), Column(target))
        column.runs += part.runs
        column.pairs += part.pairs
        column.incomplete |= group in lacking or any(_unplaced(case) for case, _ in part.pairs)
    return _named(list(merged.values()))


def _unplaced(case: CaseResult) -> bool:
    """Whether a missing case has no dtype, as in an older file. It could belong to any of the tables."""
    return case.outcome is Outcome.NOT_RUN and not case.dtype


def _named(columns: Sequence[Column]) -> list[Column]:
    """Gives each column its platform, and sorts them so that a target's variants stand together."""
    several_systems = len({run.host.os for each in columns for run in each.runs}) > 1
    for each in columns:
        each.platform = each.runs[0].host.platform if several_systems else each.runs[0].host.arch
    counts = Counter((each.target, each.platform) for each in columns)
    for each in columns:
        if counts[each.target, each.platform] > 1:
            each.platform += f" ({_distinct(run.group for run in each.runs)})"
    return sorted(columns, key=lambda each: (each.target, each.platform))


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
