"""Finds and reads the results files that a command names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from opmatrix.results.merge import Merged
from opmatrix.results.records import Run
from opmatrix.results.results_reader import Unplanned, read_results
from opmatrix.results.verdict import Outcome


def result_files(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the `.jsonl` files under it."""
    folders = ((path, os.path.isdir(path)) for path in paths)  # noqa: PTH112 - Path's raises for a long name
    return [
        file
        for path, is_folder in folders
        for file in (sorted(path.rglob("*.jsonl")) if is_folder else [path])
    ]


def gather(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs, and the files whose run never had a plan."""
    runs, unplanned = [], []
    for path in result_files(paths):
        try:
            runs.append(read_results(path, str(path)))
        except Unplanned:
            unplanned.append(str(path))
    return runs, unplanned


def measured_times(merged: Merged) -> dict[str, dict[str, int]]:
    """Milliseconds by job and id. A case that several machines report has its longest."""
    jobs: dict[str, dict[str, int]] = {}
    for run in merged.runs:
        times = jobs.setdefault(run.header.job or "", {})
        for each in run.records:
            if each.seconds is not None and each.outcome is not Outcome.NOT_RUN:
                times[each.id] = max(times.get(each.id, 0), round(1000 * each.seconds))
    return jobs
