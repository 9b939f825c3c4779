"""The hand-written tests that `--matrix-job` adds to a run."""

import argparse
import shlex
from contextlib import suppress

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.planning.jobs.load import find_job, read_jobs
from opmatrix.planning.jobs.model import Job
from opmatrix.plugin.rootdir import read_project

_FILTERS = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise", "stepwise_skip")
_COLLECTING = ("addopts", "python_files", "python_classes", "python_functions", "norecursedirs")
_PARSER = pytest.StashKey[pytest.Parser]()


def job_named(name: str, project: Project) -> Job:
    return find_job(read_jobs(project), name, project)


def prepare_job(config: pytest.Config, parser: pytest.Parser) -> None:
    """Adds the job's test paths to pytest's early arguments, so that it loads their conftests at once."""
    config.stash[_PARSER] = parser
    options = config.known_args_namespace
    with suppress(InputError):  # the run reports it, once its results file is open
        tests = job_named(options.opmatrix_job, read_project(config)).tests
        options.file_or_dir = [*options.file_or_dir, *map(str, tests)]


def is_filtered(config: pytest.Config, job: Job) -> bool:
    """Whether this run has test filters that differ from those of the project's ini and jobs files.

    It compares what pytest has parsed, so the way in which an option was spelled or given doesn't matter.
    """
    if _PARSER not in config.stash:  # a conftest has added the option
        return False
    committed = [*config.getini("addopts"), *shlex.split(job.machine.env.get("PYTEST_ADDOPTS", ""))]
    usual = config.stash[_PARSER].parse_known_args(committed)
    return _narrowing(config.known_args_namespace) != _narrowing(usual)


def _narrowing(options: argparse.Namespace) -> list[object]:
    overrides = [each for each in options.override_ini or () if each.partition("=")[0] in _COLLECTING]
    return [*(getattr(options, name, None) or None for name in _FILTERS), overrides]
