import datetime

import pytest

from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.results.verdict import decide
from opmatrix.running.execution import Execution

TODAY = datetime.date(2030, 6, 15)
BOTH = (Check.EXACT, Check.RANDOM)


def known(check, **more):
    return KnownFailure(Check(check), "why", Location("m.yaml", 1), **more)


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
