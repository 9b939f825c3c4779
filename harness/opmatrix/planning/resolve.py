"""Asks each target's backend what the target means on one host."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from opmatrix.api.backend import Backend, Site
from opmatrix.api.registry import PYTHON, REGISTRY
from opmatrix.base.errors import InputError, located, unknown
from opmatrix.machine.target import Resolved, Target
from opmatrix.machine.triple import parse_triple
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends, blaming_backend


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
        """Resolve `--matrix-resolve`. The declared target must mean it on some host, since ids name that."""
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
        with blaming_backend(type(backend)):
            resolved = routed(backend, backend.resolve(target, self.site))
        return replace(resolved, kernel=target.kind if backend.name == PYTHON else kernel)

    def _anchored(self, declared: Declared) -> Target:
        target, start = declared.target, self._cwd if declared.where.line is None else self._root
        given = {name: target.text(name) for name in self.backends.of(target).options.paths()}
        paths = {name: start / os.path.expanduser(path) for name, path in given.items() if path}  # noqa: PTH111
        return target.updated(**{name: os.path.realpath(path) for name, path in paths.items()})


def routed(backend: Backend, resolved: Resolved) -> Resolved:
    """Add what pytest's process, which imports no backend, needs to schedule and run the target."""
    origin = REGISTRY.backends[backend.name].origin
    return replace(
        resolved,
        backend=backend.name,
        module=origin.caller if origin.bundled else origin.module,
        thread_variables=backend.thread_variables,
        environment=tuple(backend.environment.items()),
        cost=backend.cost(resolved.target),
    )
