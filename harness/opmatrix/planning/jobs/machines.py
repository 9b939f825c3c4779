"""Reads the keys that only a pipeline uses: where a job runs, how it is prepared, and in which modes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from opmatrix.base.errors import InputError
from opmatrix.machine.host import Host
from opmatrix.machine.profiles import PROFILES
from opmatrix.matrix.document import Section
from opmatrix.matrix.yaml_tree import YamlMapping
from opmatrix.planning.jobs import document
from opmatrix.planning.jobs.model import Container, Event, Machine

SELF_HOSTED = "self-hosted"
DEFAULT_MINUTES = 60
# The most that each of GitHub's standard runners promises. Only some of its x86 machines have AVX-512.
HOSTED = {"x86-avx2": "ubuntu-24.04", "aarch64-sve": "ubuntu-24.04-arm", "macos-arm64": "macos-15"}

_Section = TypeVar("_Section", bound=Section)


def read_machine(
    entry: document.MachineSection, host_name: str, host: Host, shared_setup: Sequence[str] | None
) -> Machine:
    """Reads where and how a job runs. If `entry` names no runner, the labels follow from `host`."""
    runner = _long_form(entry, "runner", document.RunnerSection, "github", "jenkins")
    container = _long_form(entry, "container", document.ContainerSection, "image")
    if container and host.os != "linux":
        raise InputError("a container runs Linux, and this job's host doesn't", entry.source.at("container"))
    env = _read_env(entry.env) if entry.env else {}
    for name in entry.secrets:
        if name in env:
            raise InputError(f"{name} is in env too; drop one", entry.source.at("secrets"))
    label = Path(host_name).stem
    unset = shared_setup is None and entry.setup is None
    return Machine(
        github_labels=tuple((runner and runner.github) or _github_labels(host, label)),
        jenkins_labels=tuple((runner and runner.jenkins) or [label]),
        container=Container(container.image, container.options) if container else None,
        env=env,
        secrets=tuple(dict.fromkeys(entry.secrets)),
        setup=None if unset else (*(shared_setup or ()), *(entry.setup or ())),
        minutes=entry.timeout_minutes or DEFAULT_MINUTES,
        allow_forks=entry.allow_forks,
    )


def read_modes(entry: document.JobSection) -> dict[Event, str]:
    given = _long_form(entry, "mode", document.ModeSection, *Event) or document.ModeSection.model_construct()
    modes = {event: mode for event in Event if (mode := getattr(given, event)) != document.SKIP}
    if not modes:
        message = "this job would never run; remove it instead"
        raise InputError(message, entry.source.at("mode"))
    return modes


def _long_form(entry: Section, key: str, section: type[_Section], *filled: str) -> _Section | None:
    """Reads a key's mapping. Any other value is short for a mapping with it under each key of `filled`."""
    if (value := entry.source.get(key)) is None:
        return None
    if not isinstance(value, YamlMapping):
        value = YamlMapping(dict.fromkeys(map(str, filled), value))
        value.where, value.lines = entry.source.at(key), {}
    return section.model_validate(value)


def _read_env(source: YamlMapping) -> dict[str, str]:
    for name, value in source.items():
        if not re.fullmatch(document.VARIABLE, name):
            raise InputError(f"{name!r} can't be a variable's name; write NAME: value", source.at(name))
        if not isinstance(value, str):
            raise InputError(f"expected text for {name}; quote it, or write '' for none", source.at(name))
    return {name: str(value) for name, value in source.items()}


def _github_labels(host: Host, label: str) -> list[str]:
    for profile, hosted in HOSTED.items():
        most = PROFILES[profile]
        alike = (host.os, host.arch) == (most.os, most.arch)
        if alike and {*host.features} <= {*most.features} and {*host.gpus} <= {*most.gpus}:
            return [hosted]
    return [SELF_HOSTED, label]
