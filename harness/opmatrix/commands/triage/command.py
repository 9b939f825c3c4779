"""The options of `opmatrix triage`, and what it prints."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opmatrix.base.errors import InputError
from opmatrix.commands.output import CommandOutput, as_json, inert
from opmatrix.commands.triage.editing import Addition, add_entries
from opmatrix.commands.triage.entries import entry_of, why_unrecordable
from opmatrix.planning.plan import Mode
from opmatrix.plugin.rootdir import find_project
from opmatrix.results.causes import wording
from opmatrix.results.causes.groups import FailureGroup
from opmatrix.results.gather import gather
from opmatrix.results.merge import merge

_JSON_VERSION = 1


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="results files, or folders of them"
    )
    parser.add_argument("--json", action="store_true", help="print the groups as JSON")
    parser.add_argument("--write", action="store_true", help="record each group as a known failure")


def triage(arguments: argparse.Namespace) -> CommandOutput:
    runs, headerless = gather(arguments.files)
    if headerless or not runs:
        raise InputError(
            f"{headerless[0]} is empty, or cut off in its first line"
            if headerless
            else "there is no results file: a folder's must end in .jsonl"
        )
    merged = merge(runs)  # a retry replaces the attempt before it
    groups = merged.groups
    notes = [f"{run.shown} is cut off: its run didn't end" for run in merged.runs if not run.end]
    problems: list[str] = []
    if arguments.write:
        fast = {id(case) for run, case in merged.cases if run.header.mode == Mode.FAST}
        written, problems = _record(groups, fast)
        notes += written
    if arguments.json:
        lines = as_json({"version": _JSON_VERSION, "groups": list(map(_group_json, groups)), "notes": notes})
    else:
        lines = [*(wording.group_lines(groups) or ["no case failed"]), *[""] * bool(notes), *notes]
        lines = list(map(inert, lines))
    return CommandOutput(lines, list(map(inert, problems)))


def _record(groups: Sequence[FailureGroup], fast: set[int]) -> tuple[list[str], list[str]]:
    """Write an entry for each group. Return what was done, and why any group has no entry."""
    additions, problems = [], []
    for number, group in enumerate(groups, 1):
        if cause := why_unrecordable(group):
            problems.append(f"group {number} wasn't recorded: {cause}")
        else:
            in_fast_mode = any(id(case) in fast for case in group.cases)
            matrices = sorted({Path(case.id.partition("::")[0]).stem for case in group.cases})
            entry = entry_of(group, in_fast_mode)
            additions.append(Addition(f"group {number}", entry, matrices, wording.rules_file(group.cases)))
    return add_entries(find_project(), additions) if additions else [], problems


def _group_json(group: FailureGroup) -> dict[str, Any]:
    symptoms = group.symptoms
    return {
        "title": wording.title_of(group),
        "kind": group.kind,
        "fault": wording.fault(group),
        "count": len(group.failures),
        "ops": list(group.separators),
        "targets": group.targets,
        "checks": wording.checks_of(group),
        "input_kinds": sorted({each.input_kind for each in symptoms} - {""}),
        "ulps": max((each.ulps for each in symptoms if each.ulps is not None), default=None),
        "where": {
            op: {
                "words": it.words,
                "conditions": [{c.key: c.value} for c in it.conditions],
                "exact": it.exact,
            }
            for op, it in group.separators.items()
        },
        "explained_by": group.explanation.choices,
        "smallest": group.smallest.id,
        "repeat": group.smallest.repeat,
        "cases": [each.id for each in group.cases],
    }
