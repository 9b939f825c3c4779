"""The functions of the oracle's worker, which fills the buffers and judges what the kernel leaves there."""

import functools
from pathlib import Path

from opmatrix.api import discovery
from opmatrix.api.registry import REGISTRY
from opmatrix.base.checks import Finding
from opmatrix.base.process.float_mode import DEFAULT_MODE, SavedEnvironment, current_mode
from opmatrix.base.process.inventory import inventory_from_here
from opmatrix.base.process.memory import reuse_freed_memory
from opmatrix.base.project import Project
from opmatrix.base.sight import Sight
from opmatrix.matrix.model import Workload
from opmatrix.oracle.derived.blindness import sight_of
from opmatrix.oracle.evidence import save_launch
from opmatrix.oracle.folding.choice import choose_fold
from opmatrix.planning.cost import is_large
from opmatrix.running.examination import Examination, WorkloadFixture
from opmatrix.running.large_examination import LargeExamination, LargeFixture
from opmatrix.running.messages import Progress, Task

__all__ = ["abandon", "advance", "begin", "inventory", "load", "save", "sight"]

reuse_freed_memory()

inventory = inventory_from_here()
_standard = SavedEnvironment()
_current: list[Examination] = []


class ModeChanged(Exception):
    """An operator's own code changed the floating-point mode while the oracle was using it."""


def load(project: Project, module: str) -> None:
    """Import an operator's file, and restore the floating-point mode, which its libraries may change."""
    try:
        discovery.load(project, module)
    finally:
        _standard.restore()


def begin(task: Task) -> Progress:
    """Fill the buffers for the first launch."""
    try:
        return _begin(task)
    except ModeChanged:  # a reference may load a -ffast-math library on its first call, but only once
        return _begin(task)


def _begin(task: Task) -> Progress:
    if _current:
        _current.pop().steps.close()  # break a reference cycle that holds the last case's large arrays
    fixture = _fixture(task.workload, task.seed, task.memory)
    _current.append(
        LargeExamination(task, fixture) if isinstance(fixture, LargeFixture) else Examination(task, fixture)
    )
    return advance()


@functools.lru_cache(maxsize=1)
def _fixture(workload: Workload, seed: int, memory: int) -> WorkloadFixture:
    params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
    if is_large(workload) and (fold := choose_fold(params)):
        return LargeFixture(workload, seed, memory, fold)
    return WorkloadFixture(workload, seed, memory)


def advance(declined: bool = False) -> Progress:
    """Judge the launches that have ended, unless their condition was `declined`, and prepare the next."""
    _current[0].declined = declined
    try:
        return next(_current[0].steps)
    finally:
        if (mode := current_mode()) != DEFAULT_MODE:
            _standard.restore()
            _fixture.cache_clear()
            raise ModeChanged(
                f"the operator's code set the floating-point mode to '{mode}'; restore it there"
            )


def abandon() -> Progress:
    """Judge the launches that ended before the one in which the kernel failed."""
    _current[0].abandoned = True
    return advance()


def sight(workload: Workload) -> Sight:
    """Report to the audit which ways of misreading an input the workload's checks can't detect."""
    params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
    return sight_of(params, workload.id, seed=0)


def save(finding: Finding, path: Path) -> str:
    """Save the launch behind one of the last case's findings, and return the path or an error message."""
    examination = _current[0]
    trial, launch, outputs = examination.evidence.get(finding.key, examination.latest)
    try:
        save_launch(path, trial.solved, launch, outputs)
    except OSError as error:
        return f"can't write {path}: {error.strerror}"
    return str(path)
