"""Keeps the backends' sessions in one worker, and builds the `Source` that each case gives them."""

from pathlib import Path

from opmatrix.api import discovery
from opmatrix.api.code import Reuse
from opmatrix.api.registry import REGISTRY
from opmatrix.api.session import Session, Source
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.planning.plan import Implementation

_open: dict[object, Session] = {}


def load(project: Project, module: str) -> None:
    """Import a module that registers a kernel, an operator or a backend."""
    for session in () if discovery.is_bundled(module) else _open.values():
        session.expect_import()
    discovery.load(project, module)


def session_for(resolved: Resolved, threads: int = 1) -> Session:
    """Return the target's session, which is opened on first use. Its backend's module must be loaded."""
    if resolved.session not in _open:
        session = REGISTRY.backends[resolved.backend].backend().open(resolved, threads)
        if not isinstance(session, Session):
            raise TypeError(f"{resolved.backend}'s open() must return an opmatrix.Session, not {session!r}")
        _open[resolved.session] = session
    return _open[resolved.session]


def source_of(
    implementation: Implementation,
    params: str,
    resolved: Resolved,
    cached: bool,
    keep: Path | None = None,
    memory: int = -1,
) -> Source:
    key = implementation.key
    kernel = REGISTRY.kernels[key] if implementation.module else None
    return Source(
        key.op,
        kernel.function if kernel else None,
        REGISTRY.operators[key.op].params.model_validate_json(params),
        resolved,
        implementation.for_any_kind,
        implementation.bundled,
        Reuse() if cached else None,
        keep,
        memory,
        kernel.accepts if kernel else frozenset(),
    )
