"""The faults that an operator's checks can and can't detect, as a worker reports them to the audit."""

from typing import NamedTuple

IDLE, HIDDEN = "idle", "hidden"
"""Why a misread input goes unseen: it changes no result (`IDLE`), or stays within the bound (`HIDDEN`)."""


class BlindSpot(NamedTuple):
    """One way in which a kernel might misread an input."""

    input: str
    topic: str
    words: str


Sight = dict[BlindSpot, str]
"""Maps each way of misreading an input to `IDLE` or `HIDDEN`, or to "" if the checks detect it."""
