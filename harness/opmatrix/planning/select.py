"""Decides what becomes of one case on one host."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence

from opmatrix.base.checks import PLAIN_CHECKS, Check, KnownFailure
from opmatrix.base.numerics import Declaration
from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Case, Exclusion, Excuse, HostTest, Workload
from opmatrix.planning.cost import is_heavy
from opmatrix.planning.plan import Implementation, PlannedCase, activity

_MOST_SMALL_ELEMENTS = 2**16
_MOST_SMALL_PRODUCTS = 2**21
Fit = Callable[[Resolved, frozenset[str]], Resolved]
"""Takes a target and the further CPU features that a case requires, and gives the target as it would run."""


def place(
    case: Case,
    resolved: Resolved,
    implementation: Implementation | None,
    refusal: str,
    host: Host,
    fit: Fit,
    in_code: Sequence[Excuse] = (),
) -> PlannedCase | Exclusion:
    """Returns the case's plan on this host, without its checks, or the exclude that removes it there.

    `refusal` is the reason why the kernel declines the case, if it does. `in_code` holds the numerics that
    the kernel and its backend declare.
    """

    def holds(test: HostTest) -> bool:
        return _holds(test, resolved, host)

    conditions = [
        each for each in case.conditions if not any(holds(exclusion.when) for exclusion in each.unless)
    ]
    if not conditions:
        return next(exclusion for exclusion in case.conditions[0].unless if holds(exclusion.when))
    of_kernel = implementation.requires if implementation and not refusal else frozenset()
    resolved = best_fit(fit, resolved, (each.requires | of_kernel for each in conditions))
    if resolved.unavailable:
        return PlannedCase(case, resolved, Outcome.UNAVAILABLE, resolved.unavailable)
    if implementation is None:
        return PlannedCase(case, resolved, Outcome.UNSUPPORTED, f"it has no kernel for {case.workload.op}")
    if refusal:
        return PlannedCase(case, resolved, Outcome.UNSUPPORTED, refusal)
    said = dict.fromkeys(
        each.said
        for each in (() if resolved.mistake else (*in_code, *case.excuses))  # nothing excuses a wrong path
        if all(map(holds, each.when)) and not any(map(holds, each.lifted))
        if implementation.bundled or not each.said.bundled or each in in_code
    )
    known = tuple(each for each in said if isinstance(each, KnownFailure))
    numerics = tuple(each for each in said if isinstance(each, Declaration))
    return PlannedCase(case, resolved, *activity(resolved), implementation, known, numerics=numerics)


def best_fit(fit: Fit, resolved: Resolved, alternatives: Iterable[frozenset[str]]) -> Resolved:
    """Returns the best way to run a case, given the CPU features that each of its suites requires."""
    fits = (fit(resolved, each) for each in alternatives)
    return min(fits, key=lambda each: (len(each.unavailable), bool(each.emulator)))


def with_case(placed: PlannedCase, case: Case, fast: bool) -> PlannedCase:
    """Reuses a plan for a case that differs only in its workload. `fast` says whether fast mode has it."""
    kernel = placed.implementation
    checks = choose_checks(case.workload, kernel, fast) if kernel else ()
    return PlannedCase(
        case, placed.resolved, placed.status, placed.reason, kernel, placed.known, checks, "", placed.numerics
    )


def choose_checks(workload: Workload, implementation: Implementation, fast: bool) -> tuple[Check, ...]:
    """Chooses a case's checks. `special` takes many launches, so only small and fast-mode cases get it."""
    small = workload.elements <= _MOST_SMALL_ELEMENTS and workload.products <= _MOST_SMALL_PRODUCTS
    checks = _checks(workload.checks, bool(implementation.inexact), fast or small)
    return tuple(each for each in checks if each in PLAIN_CHECKS) if is_heavy(workload) else checks


@functools.cache
def _checks(checks: tuple[Check, ...], inexact: bool, special: bool) -> tuple[Check, ...]:
    left_out = {Check.EXACT: inexact and Check.RANDOM in checks, Check.SPECIAL: not special}
    return tuple(check for check in checks if not left_out.get(check))


def _holds(test: HostTest, resolved: Resolved, host: Host) -> bool:
    if test.archs and resolved.arch not in test.archs:
        return False
    if test.isas and resolved.target.text("isa") not in test.isas:
        return False
    # The features of an emulated CPU aren't known, apart from those that the code needs.
    if test.features and test.features.isdisjoint(resolved.needs if resolved.emulator else host.features):
        return False
    return all(_has_version(specifiers, host.libraries.get(name, "")) for name, specifiers in test.versions)


@functools.cache
def _has_version(specifiers: str, installed: str) -> bool:
    """Whether a library's version is in the range. A build such as 0.27.0rc1 or 0.27.dev3 counts as 0.27.

    A specifier that itself names such a build is compared with the whole version.
    """
    from packaging.specifiers import SpecifierSet  # here, since few filters need it
    from packaging.version import InvalidVersion, Version

    try:
        version = Version(installed)
    except InvalidVersion:
        if not (numbers := re.match(r"\d+(\.\d+)*", installed)):
            return False  # the library isn't installed
        version = Version(numbers[0])
    release = Version(version.base_version) if version.is_prerelease else version
    return all(
        each.contains(version if re.search(r"\d\.?(a|b|rc|dev)", each.version) else release, prereleases=True)
        for each in SpecifierSet(specifiers)
    )
