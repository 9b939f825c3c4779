"""What targets mean to hand-written tests, which run them in pytest's own process."""

import functools
from collections.abc import Collection

from opmatrix.api.abilities import ServesTests
from opmatrix.api.backend import Site
from opmatrix.api.targets import backend_of_kind
from opmatrix.base.errors import InputError, located, unknown
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends


def why_not_for_tests(backends: Backends, target: Target) -> str:
    """Say why no hand-written test can take this target. Return an empty string if one can."""
    kinds = [kind for each in backends if isinstance(each, ServesTests) for kind in each.kinds]
    if not backend_of_kind(target.kind):
        return unknown("target", target.kind, kinds)
    if isinstance(backend := backends.of(target), ServesTests):
        return backend.why_not_for_tests(target)
    return (
        f"{target.kind} is a backend for matrices, not a target for tests; a test can use {', '.join(kinds)}"
    )


class TargetsForTests:
    def __init__(self, backends: Backends, site: Site, promised: Collection[Target] = ()) -> None:
        """`promised` are the targets that a job lists, if the site is that job's host."""
        self.backends, self.site, self._promised = backends, site, promised
        self.meaning = functools.cache(self._meaning)
        self.missing = functools.cache(self._missing)

    def declared(self, declared: Declared) -> Resolved:
        with located(declared.where):
            return self.meaning(declared.target)

    def argument(self, declared: Declared) -> str:
        """Return the text that the test gets as its `target`."""
        return self._server(declared.target).test_argument(self.declared(declared))

    def _meaning(self, target: Target) -> Resolved:
        """This checks the target's names, and looks for no device."""
        return self._server(target).resolve_for_test(target, self.site)

    def _missing(self, target: Target) -> str:
        """Say why the host can't run the target. This may look for its device."""
        resolved = self.meaning(target)
        return resolved.unavailable or self._server(target).missing_for_test(
            resolved.target, self.site, self._promised
        )

    def _server(self, target: Target) -> ServesTests:
        problem = why_not_for_tests(self.backends, target)
        if problem or not isinstance(backend := self.backends.of(target), ServesTests):
            raise InputError(problem)
        return backend
