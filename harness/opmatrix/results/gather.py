"""Finds and reads the results files that a command names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from opmatrix.base.outcome import Outcome
from opmatrix.results.merge import MergedReport
from opmatrix.results.results_reader import HeaderlessFile, RecordedRun, read_results

_TAKING_NO_TIME = {Outcome.DUPLICATE, Outcome.UNAVAILABLE, Outcome.UNSUPPORTED}


def result_files(paths: Iterable[Path]) -> list[Path]:
    """Replaces each folder among the paths with the `.jsonl` files under it."""
    folders = ((path, os.path.isdir(path)) for path in paths)  # noqa: PTH112 - Path's raises on a long name
    return [
        file
        for path, is_folder in folders
        for file in (sorted(path.rglob("*.jsonl")) if is_folder else [path])
    ]


def gather(paths: Sequence[Path]) -> tuple[list[RecordedRun], list[str]]:
    """Returns the runs that the files hold, and the names of the files that have no whole first line."""
    runs, headerless = [], []
    for path in result_files(paths):
        try:
            runs.append(read_results(path, str(path)))
        except HeaderlessFile:
            headerless.append(str(path))
    return runs, headerless


def measured_times(merged: MergedReport) -> dict[str, dict[str, int]]:
    """Each case's milliseconds, by job and id. If several machines report a case, the longest counts."""
    jobs: dict[str, dict[str, int]] = {}
    for run in merged.runs:
        times = jobs.setdefault(run.header.job or "", {})
        for each in run.records:
            if (
                each.seconds or each.outcome in _TAKING_NO_TIME
            ):  # any other zero is a time that wasn't measured
                times[each.id] = max(times.get(each.id, 0), round(1000 * each.seconds))
    return jobs
