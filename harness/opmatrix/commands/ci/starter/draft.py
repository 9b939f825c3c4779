"""A jobs file in the making, and its text."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opmatrix.planning.jobs.machines import HOSTED, SELF_HOSTED

_HEADING = """\
# The machines of this project's CI. Each case goes to the first job that runs it natively.
# After a change, run `opmatrix ci github` or `opmatrix ci jenkins`. docs/jobs.md in opmatrix has the keys."""
_UNRUN = "# No job below runs these targets, and every report says so. Delete a line once a job runs it."
_WAITING = """\
  # Uncomment a job once you have its runner. A Jenkins agent or a self-hosted runner needs bash, Python 3.11
  # or later with venv, and a C++ compiler. GitHub keeps pull requests from forks off self-hosted runners."""


@dataclass(frozen=True)
class DraftJob:
    name: str
    host: str
    hosted: bool
    """Whether it runs on one of GitHub's own runners."""
    remark: str = ""
    libraries: Sequence[str] = ()
    setup: Sequence[str] = ()
    targets: Sequence[str] = ()
    shards: int = 1
    only_at_night: bool = False
    env: str = ""


@dataclass(frozen=True)
class Draft:
    matrices: Sequence[str]
    jobs: Sequence[DraftJob]
    waiting: Sequence[DraftJob] = ()
    """The jobs that are written as comments."""
    setup: Sequence[str] = ()
    todo: Sequence[str] = ()
    """What the user must add to the set-up."""
    unrun: Sequence[str] = ()
    """The targets that none of `jobs` executes."""
    branches: Sequence[str] = ("main",)
    python: str = "3.11"

    def text(self) -> str:
        accepted = [
            f"# opmatrix: accept not-executed[{it}]: no job has a runner for it yet" for it in self.unrun
        ]
        setup = [f"  - {_scalar(each)}" for each in self.setup] + [f"  # {each}" for each in self.todo]
        blocks = [
            [_HEADING, f"branches: {_list(self.branches)}", f'python: "{self.python}"'],
            ["setup:", *setup] if self.setup else [],
            ["merge: {timeout_minutes: 15}"],
            [f"x-matrices: &matrices {_list(self.matrices)}"],
            [_UNRUN, *accepted] if accepted else [],
            *(["jobs:"] * (job is self.jobs[0]) + [f"  {it}" for it in _job(job)] for job in self.jobs),
            [_WAITING] if self.waiting else [],
            *([f"  # {line}" for line in _job(job)] for job in self.waiting),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _job(job: DraftJob) -> Iterator[str]:
    github = HOSTED[job.host] if job.hosted else _list([SELF_HOSTED, "linux", job.name])
    yield f"{job.name}:{job.remark and f'  # {job.remark}'}"
    yield f"  host: {job.host}"
    yield f"  runner: {{github: {github}, jenkins: {job.host if job.hosted else job.name}}}"
    yield "  matrices: *matrices"
    yield f"  libraries: {_list(job.libraries)}"
    if job.targets:
        yield f"  targets: {_list(job.targets)}  # no case needs this machine yet, so it repeats these"
    if job.only_at_night:
        yield "  mode: {pull_request: skip}  # fast mode has no case for it"
    if job.shards > 1:
        yield f"  shards: {job.shards}"
    if job.env:
        yield f"  env: {job.env}"
    yield from (f"  setup: {_scalar(each)}" for each in job.setup)


def _list(items: Iterable[str]) -> str:
    return f"[{', '.join(_scalar(each, in_list=True) for each in items)}]"


def _scalar(text: str, in_list: bool = False) -> str:
    """Write text for YAML on one line, in quotes unless it is plain."""
    plain = re.fullmatch(
        r"[A-Za-z][\w ./=+'-]*(?<! )" if in_list else r"[a-z][\w ./=+'*@,<>\[\]-]*(?<! )", text
    )
    if plain and text.lower() not in {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}:
        return text
    return json.dumps(text, ensure_ascii=not text.isprintable())
