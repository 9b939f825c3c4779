"""Keeps the main branch's results, with which the report of a later pull request compares itself."""

import shutil
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.commands.ci.pipeline import Pipeline, identifier
from opmatrix.commands.ci.scripts import BASE, RESULTS
from opmatrix.commands.output import CommandOutput, inert
from opmatrix.planning.jobs.model import Event
from opmatrix.results.gather import gather
from opmatrix.results.merge import merge
from opmatrix.results.results_reader import RecordedRun


def keep_results(pipeline: Pipeline) -> CommandOutput:
    """Make this run's results the base, if every shard of a pull request's run has finished.

    Failures are kept too, so that a pull request isn't blamed for them. A run with a gap would make an old
    failure look new, so it leaves the earlier base in place.
    """
    results, base = pipeline.repository / RESULTS, pipeline.repository / BASE
    runs = merge(*gather([results])).runs
    finished = {(it.header.job, it.header.mode, it.shard): it for it in runs if _has_finished(it)}
    files = {}
    for job in pipeline.file.jobs_of(Event.PULL_REQUEST):
        for number in range(1, job.shards + 1):
            if not (run := finished.get((job.name, job.modes[Event.PULL_REQUEST], (number, job.shards)))):
                gap = f"shard {number}/{job.shards} of the job {job.name} has no whole results"
                return CommandOutput([inert(f"the base stays as it was, because {gap}")])
            files[f"{identifier(job.name)}.{number}.jsonl"] = Path(run.shown)
    try:
        shutil.rmtree(base, ignore_errors=True)
        base.mkdir(parents=True)
        for name, source in files.items():
            shutil.copyfile(source, base / name)
    except OSError as error:
        shutil.rmtree(base, ignore_errors=True)
        raise InputError(f"can't be written: {error.strerror}", Location(BASE)) from None
    return CommandOutput([f"kept these results in {BASE}, as the base of later reports"])


def _has_finished(run: RecordedRun) -> bool:
    whole = run.header.has_plan and not run.header.origin.narrowed
    return whole and run.end is not None and all(each.outcome is not Outcome.NOT_RUN for each in run.cases)
