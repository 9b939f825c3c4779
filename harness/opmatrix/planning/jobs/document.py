"""The keys of a jobs file."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from opmatrix.base.errors import unknown
from opmatrix.matrix.document import File, Many, Mapping, Section, Targets, Text, known_version
from opmatrix.planning.request import MOST_EXPLORED

FORMAT_VERSION = 1
SKIP = "skip"
NEVER = "never"
_MODES = ("fast", "full", SKIP)


def _like(pattern: str, expected: str) -> BeforeValidator:
    def check(value: object) -> object:
        if not (isinstance(value, str) and re.fullmatch(pattern, value.strip(), re.ASCII)):
            raise ValueError(f"expected {expected}")
        return value.strip()

    return BeforeValidator(check)


def _count(most: int, why: str, least: int = 1) -> AfterValidator:
    def check(value: int) -> int:
        if not least <= value <= most:
            raise ValueError(f"expected from {least} to {most}, {why}")
        return value

    return AfterValidator(check)


def _mode(value: str) -> str:
    if value.lower() not in _MODES:
        raise ValueError(unknown("mode", value, _MODES))
    return value.lower()


def _command(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError("expected a shell command; quote one that holds ': ' or starts with a bracket")
    return value


VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
Commands = Many[Annotated[Text, BeforeValidator(_command)]]
Labels = Annotated[Many[Text], Field(min_length=1)]
ModeName = Annotated[Text, AfterValidator(_mode)]


class ModeSection(Section):
    what = "a mode"
    pull_request: ModeName = "fast"
    nightly: ModeName = "full"


class RunnerSection(Section):
    what = "a runner"
    github: Labels | None = None
    jenkins: Labels | None = None


class ContainerSection(Section):
    what = "a container"
    image: Text
    options: Text = ""


class MachineSection(Section):
    """The keys that a job shares with the merge job. Those of type `Any` have a short and a long form."""

    what = "the merge job"
    runner: Any = None
    allow_forks: bool = False
    container: Any = None
    env: Mapping = None
    secrets: Many[Annotated[str, _like(VARIABLE, "a variable's name, such as INDEX_TOKEN")]] = Field([])
    setup: Commands | None = None
    timeout_minutes: Annotated[int, _count(360, "which is GitHub's limit; add shards")] | None = None


class JobSection(MachineSection):
    what = "a job"
    host: Text
    libraries: Many[Text] | None = None
    matrices: Many[Text] = Field([])
    tests: Many[Text] = Field([])
    targets: Targets = Field([])
    emulate: bool = False
    mode: Any = None
    shards: Annotated[int, _count(256, "which is the size of GitHub's largest matrix")] = 1


class JobsDocument(File):
    what = "a jobs file"
    version: Annotated[int, known_version("jobs", FORMAT_VERSION)] = FORMAT_VERSION
    jobs: Mapping
    branches: Many[Annotated[str, _like(r"(?!.*\$\{\{)\S+", "a branch's name or a pattern")]] = Field(
        ["main"], min_length=1
    )
    nightly: Annotated[
        str, _like(rf"([01]?\d|2[0-3]):[0-5]\d|{NEVER}", f"a time of day in UTC, such as 03:17, or {NEVER}")
    ] = "03:17"
    explore: Annotated[int, _count(MOST_EXPLORED, "the workloads for each operator", least=0)] = 50
    python: Annotated[str, _like(r"3\.\d+(\.\d+)?", "a version, such as 3.11")] = "3.11"
    setup: Commands | None = None
    pin: bool | None = None
    merge: MachineSection | None = None
