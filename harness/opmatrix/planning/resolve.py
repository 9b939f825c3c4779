"""Asks each target's backend what the target means on one host."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from opmatrix.api.backend import Backend, Site
from opmatrix.api.options import NO_VALUES
from opmatrix.api.registry import PYTHON, REGISTRY
from opmatrix.base.errors import InputError, located, unknown
from opmatrix.machine.target import Resolved, Target
from opmatrix.machine.triple import parse_triple
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends


class TargetResolver:
    def __init__(self, backends: Backends, site: Site, root: Path = Path(), cwd: Path = Path()) -> None:
        """A path in a matrix starts at `root`, and one on the command line at `cwd`."""
        self.backends, self.site = backends, site
        self._root, self._cwd = root, cwd
        self.resolve = functools.cache(self._resolve)

    def declared(self, declared: Declared) -> Resolved:
        """Resolve a target, and report any error at the line that declares it."""
        with located(declared.where):
            return self.resolve(self._anchored(declared))

    def forced(self, declared: Declared, forced: Declared) -> Resolved:
        """Resolves `--matrix-resolve`, and refuses a target that `declared` can't mean on any host."""
        wanted, host = self.declared(forced), self.site.host
        if triple := wanted.target.text("mtriple"):
            host = replace(host, arch=wanted.arch, os=parse_triple(triple).os)
        with located(forced.where):
            target = self.backends.of(declared.target).pin(self._anchored(declared), wanted.target)
            there = TargetResolver(self.backends, replace(self.site, host=host)).resolve(target)
            if (there.identity or there.target) != (wanted.identity or wanted.target):
                raise InputError(
                    f"the case's target {declared.spelling!r} can't resolve to {forced.spelling!r}; "
                    "to run on another target, use --matrix-target"
                )
        return wanted

    def _resolve(self, target: Target) -> Resolved:
        backend = self.backends.of(target)
        kernel, names = target.text("kernel"), REGISTRY.names(backend.name)
        if backend.name == PYTHON and kernel:
            raise InputError(unknown("option", "kernel", ["mtriple"], target.kind))
        if kernel and kernel not in names:
            raise InputError(unknown(f"{backend.title} kernel", kernel, names))
        resolved = routed(backend, backend.resolve(target, self.site))
        kernel = target.kind if backend.name == PYTHON else kernel
        # Whatever a backend says, other backends' targets and other kernels are never the same code.
        own = resolved.identity or ("" if resolved.unavailable else str(target))
        return replace(resolved, kernel=kernel, identity=own and f"{backend.name} {kernel}: {own}")

    def _anchored(self, declared: Declared) -> Target:
        target, written_in = declared.target, self._cwd if declared.where.line is None else self._root
        for name, default in self.backends.of(target).options.paths().items():
            given = dict(target.options).get(name)
            start, paths = (written_in, given) if given else (self._root, default)
            if isinstance(paths, tuple):
                target = target.updated(**{name: tuple(_absolute(each, start) for each in paths)})
            elif paths and paths != NO_VALUES:
                target = target.updated(**{name: _absolute(paths, start)})
        return target


def _absolute(path: str, start: Path) -> str:
    return os.path.realpath(start / os.path.expanduser(path))  # noqa: PTH111 - Path's raises for an unknown user


def routed(backend: Backend, resolved: Resolved) -> Resolved:
    """Add what pytest's process, which imports no backend, needs to schedule and run the target."""
    origin = REGISTRY.backends[backend.name].origin
    return replace(
        resolved,
        backend=backend.name,
        module=origin.module,
        thread_variables=resolved.thread_variables or backend.thread_variables,
        environment=tuple(backend.environment.items()),
        cost=backend.cost(resolved.target),
    )
