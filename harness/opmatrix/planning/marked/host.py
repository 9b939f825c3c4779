"""What targets mean to hand-written tests, which run them in pytest's own process."""

import functools
from collections.abc import Collection
from dataclasses import replace

from opmatrix.api.abilities import ServesTests
from opmatrix.api.backend import Site
from opmatrix.api.targets import backend_of_kind
from opmatrix.base.errors import InputError, located, unknown
from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends
from opmatrix.planning.marked.model import PlannedTest
from opmatrix.planning.marked.prerequisites import unmet
from opmatrix.planning.resolve import TargetResolver


def why_not_for_tests(backends: Backends, target: Target) -> str:
    """Says why no hand-written test can take this target. Returns an empty string if one can."""
    kinds = [kind for each in backends if isinstance(each, ServesTests) for kind in each.kinds]
    if not backend_of_kind(target.kind):
        return unknown("target", target.kind, kinds)
    if isinstance(backend := backends.of(target), ServesTests):
        return backend.why_not_for_tests(target)
    return (
        f"{target.kind} is a backend for matrices, not a target for tests; a test can use {', '.join(kinds)}"
    )


class HostForTests(TargetResolver):
    """Says what this machine, or the host that a job promises, does with each test and its target."""

    def __init__(self, backends: Backends, site: Site, promised: Collection[Target] = ()) -> None:
        """`promised` are the targets that a job lists, if the site is that job's host."""
        super().__init__(backends, site)
        self._promised = promised
        self._missing = functools.cache(self._look_for)
        self._unmet = functools.cache(lambda each: unmet(each, site.host, self._missing))

    def argument(self, declared: Declared) -> str:
        """Returns the text that a test gets as its `target`."""
        return self._backend_of(declared.target).test_argument(self.declared(declared))

    def lacks(self, test: PlannedTest) -> str:
        """Says which of the test's prerequisites the host doesn't meet, if there is one."""
        return next(filter(None, map(self._unmet, test.prerequisites)), "")

    def place(self, test: PlannedTest) -> PlannedTest:
        """Resolves a marked test's target, and decides whether it runs here, is skipped or is unavailable."""
        if test.declared.spelling:
            with located(test.declared.where):
                resolved = replace(
                    self.declared(test.declared), unavailable=self._missing(test.declared.target)
                )
        else:  # it is the host's own code, so it runs once for each kind of host
            resolved = replace(test.resolved, identity=f"{self.site.host.arch} {self.site.host.os}")
        if reason := resolved.unavailable or self.lacks(test):
            status = Outcome.UNAVAILABLE if resolved.unavailable else Outcome.SKIPPED
            return replace(test, resolved=resolved, status=status, reason=reason)
        return replace(test, resolved=resolved)

    def _resolve(self, target: Target) -> Resolved:
        return self._backend_of(target).resolve_for_test(target, self.site)

    def _anchored(self, declared: Declared) -> Target:
        return declared.target  # a test opens any path itself

    def _look_for(self, target: Target) -> str:
        """Says why the host can't run the target. Unlike resolving it, this may look for its device."""
        resolved, backend = self.resolve(target), self._backend_of(target)
        return resolved.unavailable or backend.missing_for_test(resolved.target, self.site, self._promised)

    def _backend_of(self, target: Target) -> ServesTests:
        problem = why_not_for_tests(self.backends, target)
        if problem or not isinstance(backend := self.backends.of(target), ServesTests):
            raise InputError(problem)
        return backend
