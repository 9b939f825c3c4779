"""Prints a merged report for a terminal, and as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.base.styled import BAD, CAUTION, GOOD, Styled, aligned, heading
from opmatrix.results.causes.groups import FailureGroup
from opmatrix.results.causes.wording import fields, group_lines, title_of
from opmatrix.results.changes import Change, Changes, case_count
from opmatrix.results.legend import RED
from opmatrix.results.markdown import bullets, document, escaped, fenced, table
from opmatrix.results.merge import MergedReport, MergedShard
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import count_cell, counted, duration, large_cases, sampled

_ORDER = (
    *(Outcome.PASSED, Outcome.EMULATED, Outcome.FAILED, Outcome.NOT_RUN, Outcome.KNOWN_FAILURE),
    *(Outcome.UNCHECKED, Outcome.COMPILED, Outcome.DUPLICATE, Outcome.UNAVAILABLE, Outcome.UNSUPPORTED),
)
_ALWAYS_SHOWN = {Outcome.PASSED, Outcome.FAILED}
# GitHub drops a job's summary of more than 1 MiB.
_MOST_LISTED = 50
_MOST_OF_A_GROUP = 5
_MOST_ROWS = 300
_Table = list[list[str]]


def outcome_totals(merged: MergedReport) -> str:
    counts = Counter(case.shown_as for _, case in merged.cases)
    return ", ".join(f"{counts[each]:,} {each.label}" for each in _ORDER if counts[each])


def headline(merged: MergedReport) -> str:
    told = outcome_totals(merged)
    verdict = "passed, and each case that these runs planned is accounted for exactly once"
    if merged.problems:
        verdict = "FAILED"
        if told and not any(case.outcome in RED for _, case in merged.cases):
            told += f", but the results have {counted(len(merged.problems), 'problem')}"
    return f"{verdict}{told and f': {told}'}"


def merged_text(merged: MergedReport, changes: Changes | None) -> list[str]:
    lines = [*_aligned(_shards(merged.shards), 3), "", *_aligned(_targets(merged), 2), ""]
    lines += [*group_lines(merged.groups), ""] if merged.groups else []
    lines += [Styled(("failed:", BAD), f" {case.id} ({run.label})") for run, case in _failures(merged)]
    lines += map(str, merged.allowed)
    lines += [f"large: {each}" for each in large_cases(case for _, case in merged.cases)]
    lines += [Styled(("not run:", CAUTION), f" {each}") for each in merged.gaps]
    lines += [f"note: {each}" for each in merged.notes]
    lines += _change_lines(changes) if changes else []
    verdict = Styled((headline(merged), BAD if merged.problems else GOOD))
    return [*lines, *filter(None, [merged.provenance]), verdict]


def _change_lines(changes: Changes) -> list[str]:
    lines = []
    for title, listed in changes.titled().items():
        heading = f"{title}: {counted(case_count(listed), 'case')}"
        lines.append(Styled((heading, GOOD if listed is changes.fixed else BAD)) if listed else heading)
        lines += [f"    {_change(each)}" for each in listed]
    lines += [f"not compared: {each}" for each in changes.not_compared]
    return [*lines, "what else changed:", *(f"    {each}" for each in changes.setup)]


def _change_blocks(changes: Changes) -> list[str]:
    blocks = []
    for title, listed in changes.titled().items():
        heading = f"### {title.capitalize()} ({case_count(listed):,})"
        blocks += [heading, _bullets([_change(each) for each in listed])]
    blocks += [escaped(f"Not compared: {each}.") for each in changes.not_compared]
    return [*blocks, "### What else changed", _bullets(changes.setup)]


def merged_markdown(merged: MergedReport, changes: Changes | None) -> str:
    blocks = [f"## opmatrix: {headline(merged)}", _bullets(merged.problems)]
    blocks.append(_markdown_table(_targets(merged), 2))
    blocks += _change_blocks(changes) if changes else []
    if merged.gaps:
        blocks += ["### Not run", _bullets([str(each) for each in merged.gaps])]
    if failures := _failures(merged):
        blocks.append(f"### Failures ({len(failures):,}), by likely cause")
        runs = {id(case): run.label for run, case in failures}
        blocks += [each for group in merged.groups[:_MOST_LISTED] for each in _group_blocks(group, runs)]
        blocks.append(_more(len(merged.groups), _MOST_LISTED))
    if merged.allowed:
        blocks += ["### Allowed numerics", _bullets([str(each) for each in merged.allowed])]
    if large := large_cases(case for _, case in merged.cases):
        blocks += ["### Large cases", _bullets(large)]
    blocks += ["### Shards", _markdown_table(_shards(merged.shards), 3), _bullets(merged.notes)]
    blocks.append(merged.provenance and escaped(f"It {merged.provenance}."))
    return document(blocks)


def _group_blocks(group: FailureGroup, runs: Mapping[int, str]) -> list[str]:
    told = dict(fields(group))
    hint, *entry = told.pop("explained") or [""]
    facts = [f"{name}: {line}" for name, lines in told.items() if name != "repeat" for line in lines]
    others = [f"{case.id} ({runs[id(case)]})" for case in group.cases[:_MOST_OF_A_GROUP]]
    facts += [f"cases: {sampled(others, len(group.cases), _MOST_OF_A_GROUP)}", *filter(None, [hint])]
    heading = f"#### {escaped(title_of(group))}"
    return [heading, _bullets(facts), fenced("\n".join(entry), "yaml"), fenced(group.smallest.repeat)]


def retry_of(shard: MergedShard) -> str:
    attempt = shard.run.header.attempt
    replaced = ", ".join(run.shown for run in shard.replaced)
    return f"retry (attempt {attempt}{replaced and f', replaces {replaced}'})" if attempt > 1 else ""


def _shards(shards: Sequence[MergedShard]) -> _Table:
    rows = [["run", "mode", "file", "cases", "time", ""]]
    for shard in shards:
        run = shard.run
        remarks = ", ".join(filter(None, [retry_of(shard), "" if run.end else "cut off"]))
        rows.append(
            [run.label, run.header.mode, run.shown, f"{len(run.cases):,}", duration(run.seconds), remarks]
        )
    return rows


def _targets(merged: MergedReport) -> _Table:
    counts: dict[tuple[str, str], Counter[Outcome]] = defaultdict(Counter)
    for run, case in merged.cases:
        counts[run.group, case.target][case.shown_as] += 1
    shown = [it for it in _ORDER if it in _ALWAYS_SHOWN or any(each[it] for each in counts.values())]
    return [
        ["on", "target", *(each.label for each in shown)],
        *([*key, *(count_cell(f"{each[it]:,}", it) for it in shown)] for key, each in counts.items()),
    ]


def _failures(merged: MergedReport) -> list[tuple[RecordedRun, CaseResult]]:
    return [(run, case) for run, case in merged.cases if case.outcome is Outcome.FAILED]


def _change(change: Change) -> str:
    return f"{change.record.id} {change.detail}"


def _aligned(cells: _Table, texts: int) -> list[str]:
    """Pads the cells into columns. The first `texts` columns are aligned left, and the numbers right."""
    titles, *rows = cells
    right = [index for index, title in enumerate(titles) if index >= texts and title]
    return aligned([list(map(heading, titles)), *rows], right)


def _markdown_table(cells: _Table, texts: int) -> str:
    titles, *rows = cells
    rule = ["---" if index < texts or not title else "--:" for index, title in enumerate(titles)]
    shown = table([titles, rule, *(list(map(escaped, row)) for row in rows[:_MOST_ROWS])])
    return f"{shown}\n\n{_more(len(rows), _MOST_ROWS)}".rstrip()


def _bullets(texts: Sequence[str]) -> str:
    return f"{bullets(texts[:_MOST_LISTED])}\n\n{_more(len(texts), _MOST_LISTED)}".strip()


def _more(count: int, shown: int) -> str:
    return f"... and {count - shown:,} more." if count > shown else ""
