"""The durations file: how long each case took in each job, for balancing shards."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from opmatrix.base.errors import Location
from opmatrix.base.stored import read_json, validated, write_whole

FORMAT_VERSION: Literal[1] = 1
Durations = dict[str, dict[str, NonNegativeInt]]
"""Milliseconds by job and case id. A run with no job has an empty string as its job."""


class _DurationsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1]
    milliseconds: Durations


def read_durations(path: Path, shown: str) -> Durations:
    """Reads the measured times. A missing file counts as an empty one."""
    if not os.path.lexists(path):
        return {}
    document = read_json(path, shown, "durations file", FORMAT_VERSION, "opmatrix report --durations")
    return validated(_DurationsFile, document, Location(shown)).milliseconds


def update_durations(path: Path, shown: str, measured: Mapping[str, Mapping[str, int]]) -> None:
    """Adds new times to the file. A case that these runs didn't measure keeps its old time."""
    jobs = read_durations(path, shown)
    for job, times in measured.items():
        old = jobs.get(job, {})
        jobs[job] = dict(
            sorted((old | {name: time or old.get(name, 0) for name, time in times.items()}).items())
        )
    jobs = dict(sorted(jobs.items()))
    write_whole(
        path,
        shown,
        _DurationsFile(version=FORMAT_VERSION, milliseconds=jobs).model_dump_json(indent=1) + "\n",
    )
