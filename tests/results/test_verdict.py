import datetime
import itertools

import pytest

from opmatrix.base.checks import Check, Finding, Happens, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.results.verdict import decide
from opmatrix.running.execution import Execution

TODAY = datetime.date(2030, 6, 15)
NUMBERS = itertools.count(100)
BOTH = (Check.EXACT, Check.RANDOM)


def known(check, number=None, **more):
    """Each is an entry of its own, unless they have one number."""
    return KnownFailure(Check(check), "why", Location("m.yaml", 1), number=number or next(NUMBERS), **more)


def ran(*failed):
    return Execution(
        tuple(Finding(Check(check), "wrong") for check in failed), BOTH, launched=True, complete=True
    )


CRASHED = Execution((Finding(Check.CRASH, "killed by SIGSEGV"),), (), launched=True, complete=False)


@pytest.mark.parametrize(
    ("execution", "expected", "outcome"),
    [
        (ran(), [], "passed"),
        (ran("exact"), [], "failed"),
        (ran("exact"), [known("exact")], "known_failure"),
        (ran("exact", "random"), [known("exact")], "failed"),
        (ran("exact", "random"), [known("exact"), known("random")], "known_failure"),
        (ran("exact", "inputs"), [known("exact")], "failed"),
        (ran("exact"), [known("exact"), known("random")], "failed"),
        (ran(), [known("exact")], "failed"),
        (ran("exact"), [known("exact"), known("exact", match=("another fault",))], "failed"),
        (ran("exact"), [known("exact", 1), known("random", 1)], "known_failure"),
        (ran(), [known("exact", 1), known("random", 1)], "failed"),
        (ran(), [known("exact", 1), known("special", 1)], "passed"),
        (ran(), [known("exact", happens=Happens.SOMETIMES)], "passed"),
        (ran(), [known("crash")], "failed"),
        (ran(), [known("special")], "passed"),
        (ran("exact"), [known("special")], "failed"),
        (ran(), [known("exact", flaky_until=TODAY)], "passed"),
        (ran("exact"), [known("exact", flaky_until=TODAY)], "known_failure"),
        (ran(), [known("exact", flaky_until=TODAY - datetime.timedelta(1))], "failed"),
        (CRASHED, [known("exact")], "failed"),
        (CRASHED, [known("crash"), known("exact")], "known_failure"),
        (CRASHED, [known("crash", match=("SIGBUS", "SIGSEGV"))], "known_failure"),
        (CRASHED, [known("crash", match=("SIGILL",))], "failed"),
    ],
)
def test_outcome(execution, expected, outcome):
    assert decide(execution, expected, TODAY).outcome == outcome
