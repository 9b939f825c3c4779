"""The summary of a run or a plan: each target's cases by outcome, and why any case didn't run."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.base.styled import BAD, CAUTION, GOOD, QUIET, Styled, aligned, heading
from opmatrix.planning.marked.model import MarkedPlan
from opmatrix.planning.plan import Absence, Elsewhere, Plan, PlannedCase
from opmatrix.results.allowed import allowed_choices
from opmatrix.results.records import CaseResult

_NO_WORKER = (Outcome.DUPLICATE, Outcome.UNAVAILABLE, Outcome.UNSUPPORTED)
_PLAN_COLUMNS = (Outcome.RUN, Outcome.EMULATE, Outcome.COMPILE, *_NO_WORKER)
_RUN_COLUMNS = (
    *(Outcome.PASSED, Outcome.EMULATED, Outcome.FAILED, Outcome.KNOWN_FAILURE, Outcome.UNCHECKED),
    *(Outcome.COMPILED, *_NO_WORKER, Outcome.NOT_RUN),
)
_SHOWN_WHEN_ZERO = {
    *(Outcome.RUN, Outcome.PASSED, Outcome.FAILED, Outcome.KNOWN_FAILURE),
    *(Outcome.SKIPPED, Outcome.DUPLICATE, Outcome.UNAVAILABLE),
}
_ONCE_DONE = {Outcome.EMULATE: Outcome.EMULATED, Outcome.COMPILE: Outcome.COMPILED}
_STYLES = {
    **dict.fromkeys([Outcome.RUN, Outcome.EMULATE, Outcome.PASSED, Outcome.EMULATED], GOOD),
    **dict.fromkeys([Outcome.FAILED, Outcome.NOT_RUN], BAD),
    **dict.fromkeys([Outcome.DUPLICATE, Outcome.UNSUPPORTED, Outcome.EXCLUDED], QUIET),
}


def run_summary(plan: Plan, cases: Sequence[PlannedCase], results: Sequence[CaseResult]) -> list[str]:
    notes = [_note(*each) for each in zip(cases, results, strict=True)]
    allowed = (str(each) for each in allowed_choices(results) if each.needed)
    large = (f"large: {each}" for each in large_cases(results))
    counts = table(((each.target, each.shown_as) for each in results), _RUN_COLUMNS)
    return with_remarks(
        counts, [*_reasons(cases, notes), *allowed, *large, *_left_out(plan), *_cache_lines(results)]
    )


def plan_summary(plan: Plan) -> list[str]:
    notes = [(each.status, each.reason) for each in plan.cases]
    counts = table(((it.case.declared.spelling, it.status) for it in plan.cases), _PLAN_COLUMNS)
    return with_remarks(counts if plan.cases else [], [*_reasons(plan.cases, notes), *_left_out(plan)])


def scope(plan: Plan | MarkedPlan) -> str:
    """Names what a plan holds: its mode or the hand-written tests, and then its job and its shard."""
    what = f"{plan.mode} mode" if isinstance(plan, Plan) else "hand-written tests"
    parts = [what, plan.job and f"job {plan.job}", plan.shard and f"shard {plan.shard}"]
    return ", ".join(str(each) for each in parts if each)


def large_cases(results: Iterable[CaseResult]) -> list[str]:
    """Says how the large cases were checked. Those that were checked alike share a line."""
    alike: dict[str, dict[str, None]] = defaultdict(dict)
    for each in results:
        if each.sampled:
            alike[each.sampled][each.id.partition("::")[2]] = None
    return [f"{sampled(names, len(names), 1)}: {how}" for how, names in alike.items()]


def elsewhere_lines(places: Iterable[Elsewhere], noun: str) -> list[str]:
    """Counts the cases or tests that belong to other jobs, to other shards, or to no job."""
    nowhere = "no job can run" + "; 'opmatrix audit' lists them" * (noun == "case")
    return [
        f"deselected {counted(count, noun)} that {nowhere if place is Elsewhere.NOWHERE else f'{place} have'}"
        for place, count in sorted(Counter(places).items())
    ]


def beyond_lines(plan: Plan) -> list[str]:
    """Counts the cases that `--full` would add, in all shards together."""
    if not (count := plan.beyond or sum(each.absence is Absence.FULL_ONLY for each in plan.omitted)):
        return []
    line = f"full mode has {counted(count, 'more case')}"
    if plan.job and plan.beyond:
        return [f"{line} in these matrices, before they are divided among the jobs"]
    return [f"{line} over all {plan.shard.total} shards" if plan.shard and plan.shard.total > 1 else line]


def style_of(outcome: Outcome) -> str:
    return _STYLES.get(outcome, CAUTION)


def count_cell(count: str, outcome: Outcome) -> Styled:
    return Styled((count, QUIET if count == "0" else style_of(outcome)))


def reason_lines(notes: Iterable[tuple[str, Outcome, str]]) -> list[str]:
    """Gives each reason one line, with all its targets. A note is a target, an outcome and a reason."""
    targets: dict[tuple[Outcome, str], dict[str, None]] = defaultdict(dict)
    for target, outcome, reason in notes:
        targets[outcome, reason][target] = None
    return [
        Styled(f"{', '.join(names)}: ", (outcome.label, style_of(outcome)), f": {reason}")
        for (outcome, reason), names in targets.items()
    ]


def with_remarks(lines: Sequence[str], remarks: Sequence[str]) -> list[str]:
    return [*lines, *([""] if lines and remarks else []), *remarks]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sampled(names: Iterable[str], count: int, most: int = 3) -> str:
    """Joins the first few of `count` names, and says how many more there are."""
    return ", ".join(itertools.islice(names, most)) + (f" and {count - most:,} more" if count > most else "")


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2g} s"
    return f"{seconds:.0f} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def table(cases: Iterable[tuple[str, Outcome]], columns: Sequence[Outcome]) -> list[str]:
    """Counts pairs of a target and an outcome. A rare outcome has a column only if some case has it."""
    counts: dict[str, Counter[Outcome]] = defaultdict(Counter)
    for target, outcome in cases:
        counts[target][outcome] += 1
    shown = [it for it in columns if it in _SHOWN_WHEN_ZERO or any(row[it] for row in counts.values())]
    rows = [[target, *(count_cell(str(row[it]), it) for it in shown)] for target, row in counts.items()]
    titles = [heading(each) for each in ("target", *(each.column for each in shown))]
    return aligned([titles, *rows], right=range(1, len(titles)))


def _note(planned: PlannedCase, result: CaseResult) -> tuple[Outcome, str]:
    """Returns the outcome and the reason that the summary gives for a case. Most cases have no reason."""
    if result.shown_as is Outcome.UNCHECKED:
        return Outcome.UNCHECKED, "known failures left no check of the values to pass"
    if result.outcome in {Outcome.UNSUPPORTED, Outcome.COMPILED}:
        return result.outcome, result.reason
    return _ONCE_DONE.get(planned.status, planned.status), planned.reason


def _left_out(plan: Plan) -> list[str]:
    excluded = [exclusion.sentence(counted(count, "case")) for exclusion, count in plan.excluded.items()]
    return [*excluded, *elsewhere_lines(plan.elsewhere.values(), "case"), *beyond_lines(plan)]


def _cache_lines(results: Iterable[CaseResult]) -> list[str]:
    asked = [each for each in results if each.cache_asked]
    found = sum(each.cached for each in asked)
    problems = Counter(each.cache_problem for each in asked if each.cache_problem)
    outsiders = Counter(each.cache_outsider for each in asked if each.cache_outsider)
    return [
        *[f"compile cache: reused {found:,} of {counted(len(asked), 'kernel')}"] * bool(asked),
        *(
            f"compile cache: TVM lowers {counted(count, 'kernel')} in every run, because of {outsider}"
            for outsider, count in outsiders.most_common(3)
        ),
        *(
            f"compile cache: didn't keep {counted(count, 'kernel')}: {why}"
            for why, count in problems.most_common(3)
        ),
    ]


def _reasons(cases: Sequence[PlannedCase], notes: Sequence[tuple[Outcome, str]]) -> list[str]:
    """Says each reason once. A target's reasons that differ only in a final operator or dtype are joined."""
    endings: dict[tuple[str, Outcome, str], set[str]] = defaultdict(set)
    for planned, (outcome, reason) in zip(cases, notes, strict=True):
        if reason:
            workload, last = planned.case.workload, reason.rpartition(" for ")[2]
            ending = last if last in {workload.op, workload.dtype} else ""
            endings[planned.declared.spelling, outcome, reason.removesuffix(ending)].add(ending)
    return reason_lines(
        (target, outcome, start + ", ".join(sorted(ends)))
        for (target, outcome, start), ends in endings.items()
    )
