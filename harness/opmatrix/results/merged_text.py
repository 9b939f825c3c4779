"""Prints a merged report for a terminal, and as Markdown."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from opmatrix.base.outcome import Outcome
from opmatrix.results.causes.groups import FailureGroup
from opmatrix.results.causes.wording import fields, group_lines, title_of
from opmatrix.results.changes import Change, Changes
from opmatrix.results.merge import MergedReport, MergedShard
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import counted, duration, large_cases, sampled

_ORDER = (
    *(Outcome.PASSED, Outcome.EMULATED, Outcome.FAILED, Outcome.NOT_RUN, Outcome.KNOWN_FAILURE),
    *(Outcome.UNCHECKED, Outcome.COMPILED, Outcome.DUPLICATE, Outcome.UNAVAILABLE, Outcome.UNSUPPORTED),
)
_ALWAYS_SHOWN = {Outcome.PASSED, Outcome.FAILED}
# GitHub drops a job's summary of more than 1 MiB.
_MOST_LISTED = 50
_MOST_OF_A_GROUP = 5
_MOST_ROWS = 300
_MOST_CHARACTERS = 1000
_Table = list[list[str]]


def headline(merged: MergedReport) -> str:
    counts = Counter(case.shown_as for _, case in merged.cases)
    told = ", ".join(f"{counts[each]:,} {each.label}" for each in _ORDER if counts[each])
    verdict = (
        "FAILED"
        if merged.problems
        else "passed, and each case that these runs planned is accounted for exactly once"
    )
    return f"{verdict}{told and f': {told}'}"


def merged_text(merged: MergedReport, changes: Changes | None) -> list[str]:
    lines = [*_aligned(_shards(merged.shards), 3), "", *_aligned(_targets(merged), 2), ""]
    lines += [*group_lines(merged.groups), ""] if merged.groups else []
    lines += [f"failed: {case.id} ({run.label})" for run, case in _failures(merged)]
    for title, listed in changes.titled().items() if changes else ():
        lines += [f"{title}: {counted(len(listed), 'case')}", *(f"    {_change(each)}" for each in listed)]
    lines += map(str, merged.allowed)
    lines += [f"large: {each}" for each in large_cases(case for _, case in merged.cases)]
    lines += [f"not run: {each}" for each in merged.gaps]
    lines += [f"note: {each}" for each in merged.notes]
    return [*lines, *filter(None, [merged.provenance]), headline(merged)]


def merged_markdown(merged: MergedReport, changes: Changes | None) -> str:
    blocks = [f"## opmatrix: {headline(merged)}", _bullets(merged.problems)]
    blocks.append(_markdown_table(_targets(merged), 2))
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
    for title, listed in changes.titled().items() if changes else ():
        blocks += [
            f"### {title.capitalize()} ({len(listed):,})",
            _bullets([_change(each) for each in listed]),
        ]
    blocks += ["### Shards", _markdown_table(_shards(merged.shards), 3), _bullets(merged.notes)]
    blocks.append(merged.provenance and _escaped(f"It {merged.provenance}."))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _group_blocks(group: FailureGroup, runs: Mapping[int, str]) -> list[str]:
    told = dict(fields(group))
    hint, *entry = told.pop("explained") or [""]
    facts = [f"{name}: {line}" for name, lines in told.items() if name != "repeat" for line in lines]
    others = [f"{case.id} ({runs[id(case)]})" for case in group.cases[:_MOST_OF_A_GROUP]]
    facts += [f"cases: {sampled(others, len(group.cases), _MOST_OF_A_GROUP)}", *filter(None, [hint])]
    heading = f"#### {_escaped(title_of(group))}"
    return [heading, _bullets(facts), _fenced("\n".join(entry), "yaml"), _fenced(group.smallest.repeat)]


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
        *([*key, *(f"{each[it]:,}" for it in shown)] for key, each in counts.items()),
    ]


def _failures(merged: MergedReport) -> list[tuple[RecordedRun, CaseResult]]:
    return [(run, case) for run, case in merged.cases if case.outcome is Outcome.FAILED]


def _change(change: Change) -> str:
    return f"{change.record.id} ({change.run.group}): {change.remark}"


def _aligned(table: _Table, texts: int) -> list[str]:
    """Pads the cells into columns. The first `texts` columns are aligned left, and the numbers right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    sides = ["<" if index < texts or not title else ">" for index, title in enumerate(table[0])]
    return [
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        ).rstrip()
        for row in table
    ]


def _markdown_table(table: _Table, texts: int) -> str:
    titles, *rows = table
    rule = ["---" if index < texts or not title else "--:" for index, title in enumerate(titles)]
    cells = [titles, rule, *(list(map(_escaped, row)) for row in rows[:_MOST_ROWS])]
    return "\n".join(
        [*(f"| {' | '.join(row)} |" for row in cells), "", _more(len(rows), _MOST_ROWS)]
    ).rstrip()


def _bullets(texts: Sequence[str]) -> str:
    lines = [f"- {_escaped(each)}" for each in texts[:_MOST_LISTED]]
    return "\n".join([*lines, "", _more(len(texts), _MOST_LISTED)]).strip()


def _more(count: int, shown: int) -> str:
    return f"... and {count - shown:,} more." if count > shown else ""


def _escaped(text: str) -> str:
    """Makes users' text one line of literal Markdown. GitHub may still link what looks like an address."""
    line = " ".join(text.split())
    cut = line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}..."
    return re.sub(r"[!-+\-./:-@\[-`{-~]", r"\\\g<0>", cut)


def _fenced(command: str, language: str = "sh") -> str:
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", command))])
    return f"{fence}{language}\n{command}\n{fence}" if 0 < len(command) <= 4 * _MOST_CHARACTERS else ""
