"""What becomes of a case or a hand-written test, and the words that each display uses for it."""

from enum import StrEnum


class Outcome(StrEnum):
    """The status of a case or a test. Each value is its word in JSON, and tables choose their own order."""

    # A plan gives these to the cases and tests that are going to run.
    RUN = "run"
    EMULATE = "emulate"
    COMPILE = "compile"

    PASSED = "passed"
    FAILED = "failed"
    KNOWN_FAILURE = "known_failure"
    COMPILED = "compiled"
    DUPLICATE = "duplicate"
    UNAVAILABLE = "unavailable"
    UNSUPPORTED = "unsupported"
    NOT_RUN = "not_run"
    """The run stopped first, or another plugin skipped the case."""

    # A results file stores these two as `passed` and `known_failure`. See `CaseResult.shown_as`.
    EMULATED = "emulated"
    """The case passed under an emulator."""
    UNCHECKED = "unchecked"
    """The case failed as expected, and no check of its values passed."""

    # Only a hand-written test can end in these.
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    EXCLUDED = "excluded"

    @property
    def active(self) -> bool:
        """Whether the plan means to run, emulate or compile the case."""
        return self in _ACTIVE

    @property
    def executes(self) -> bool:
        """Whether the plan means to launch the case's kernel, natively or under an emulator."""
        return self in _EXECUTING

    @property
    def column(self) -> str:
        """The title of this outcome's column in the summary of a run or a plan."""
        return _COLUMNS.get(self, self.value)

    @property
    def label(self) -> str:
        """The word for this outcome in a merged report and on its page."""
        return _LABELS.get(self, self.value)


_EXECUTING = {Outcome.RUN, Outcome.EMULATE}
_ACTIVE = {*_EXECUTING, Outcome.COMPILE}
_COLUMNS = {Outcome.EMULATED: "passed (emulated)", Outcome.KNOWN_FAILURE: "known", Outcome.NOT_RUN: "not run"}
_LABELS = {Outcome.KNOWN_FAILURE: "known", Outcome.COMPILED: "compiled only", Outcome.NOT_RUN: "missing"}

STORED_OUTCOMES = (
    *(Outcome.PASSED, Outcome.FAILED, Outcome.KNOWN_FAILURE, Outcome.COMPILED),
    *(Outcome.DUPLICATE, Outcome.UNAVAILABLE, Outcome.UNSUPPORTED, Outcome.NOT_RUN),
)
"""The outcomes that a case can have in a results file."""
