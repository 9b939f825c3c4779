"""Resolves declared targets, with errors at their lines, and applies `--matrix-resolve`."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from opmatrix.backends.libraries import limit_mkl
from opmatrix.base.errors import InputError, Location, located
from opmatrix.machine.target import Resolved, Target
from opmatrix.machine.triple import parse_triple
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Declared
from opmatrix.planning.resolve import Resolver

_FOLLOWS_HARDWARE = {"cuda": "arch", "onednn": "isa", "mkl": "instructions"}
"""For each kind of target, the option that the host decides if the target leaves it open."""


class Meanings:
    def __init__(self, resolver: Resolver, forced: str | None, root: Path, cwd: Path, in_job: bool) -> None:
        self._root, self._cwd = root, cwd
        self.host = resolver.host
        self._resolver = resolver
        self._cpu_may_have_more = in_job or bool(self.host.hidden)
        self._resolve = functools.cache(resolver.resolve)
        self._forced = None if forced is None else declare(forced, Location("--matrix-resolve"))

    def on_this_host(self, declared: Declared) -> Resolved:
        with located(declared.where):
            resolved = self._resolve(self._anchored(declared))
        return limit_mkl(resolved, self.host) if self._cpu_may_have_more else resolved

    def _anchored(self, declared: Declared) -> Target:
        """A path in a matrix starts at the rootdir, and one on the command line at the current folder."""
        if not (path := declared.target.text("path")):
            return declared.target
        start = self._cwd if declared.where.line is None else self._root
        return declared.target.updated(path=os.path.realpath(start / os.path.expanduser(path)))  # noqa: PTH111

    def for_a_named_case(self, declared: Declared) -> Resolved:
        """The forced target, which must be what the declared one means on some host: ids must not lie."""
        if self._forced is None:
            return self.on_this_host(declared)
        with located(self._forced.where):
            forced, target = self._resolve(self._anchored(self._forced)), self._anchored(declared)
        host = self.host
        if triple := forced.target.text("mtriple"):
            host = replace(host, arch=forced.arch, os=parse_triple(triple).os)
        if target.text("mcpu") == "native":
            target = target.updated(mcpu=forced.target.text("mcpu"), mattr=forced.target.words("mattr"))
        if option := _FOLLOWS_HARDWARE.get(target.kind):
            target = target.updated(**{option: target.text(option) or forced.target.text(option)})
        with located(self._forced.where):
            there = replace(self._resolver, host=host).resolve(target)
            if (there.identity or there.target) != (forced.identity or forced.target):
                raise InputError(
                    f"the case's target {declared.spelling!r} can't resolve to {self._forced.spelling!r}; "
                    "to run on another target, use --matrix-target"
                )
        return forced
