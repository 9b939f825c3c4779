"""Decides which GitHub runners may run a pull request from a fork, whose code anyone can write."""

import re
from dataclasses import replace

from opmatrix.commands.ci.install import default_setup
from opmatrix.commands.ci.pipeline import Pipeline
from opmatrix.machine.profiles import PROFILES
from opmatrix.planning.jobs.model import Container, Event, Job, Machine

# A self-hosted runner can have any label, and need not have `self-hosted`. So a label that isn't known to
# be GitHub's counts as the project's own, even if it is as close as `ubuntu-24.04-gpu`.
_GITHUB_LABEL = re.compile(
    r"ubuntu-(latest|slim|2[246]\.04(-arm)?)|macos-(latest|14|15|26)(-intel|-large|-xlarge)?", re.IGNORECASE
)
_FALLBACK_LABEL = "ubuntu-24.04"


def is_hosted(machine: Machine) -> bool:
    """Whether the machine is one of GitHub's own."""
    labels = machine.github_labels
    return len(labels) == 1 and bool(_GITHUB_LABEL.fullmatch(labels[0]))


def hosted_platform(machine: Machine) -> tuple[str, str]:
    """Return the system and the architecture of one of GitHub's own machines."""
    label = machine.github_labels[0].lower()
    mac = PROFILES["macos-arm64"]
    if label.startswith("macos"):
        return mac.os, "x86_64" if label.endswith(("-intel", "-large")) else mac.arch
    return "linux", mac.arch if label.endswith("-arm") else "x86_64"


def takes_forks(machine: Machine) -> bool:
    return machine.allow_forks or is_hosted(machine)


def closed_jobs(pipeline: Pipeline) -> list[Job]:
    """The jobs that run for a pull request only if it doesn't come from a fork."""
    return [job for job in pipeline.file.jobs_of(Event.PULL_REQUEST) if not takes_forks(job.machine)]


def merge_machine_for_forks(pipeline: Pipeline) -> Machine:
    """Choose the machine that merges a fork's results, which installs the fork's code like any job.

    If the usual machine is closed to forks, a job that is open to them lends its machine, because its set-up
    is known to work there. The last resort is the merge's own set-up on one of GitHub's runners.
    """
    merge = pipeline.file.merge
    for machine in (merge, *(job.machine for job in pipeline.file.jobs_of(Event.PULL_REQUEST))):
        if takes_forks(machine):
            return machine
    if merge.container:  # options such as --gpus would ask for hardware that this runner lacks
        return replace(
            merge, github_labels=(_FALLBACK_LABEL,), container=Container(merge.container.image, "")
        )
    setup = merge.setup or default_setup(pipeline.rootdir)
    return replace(merge, github_labels=(_FALLBACK_LABEL,), setup=setup)
