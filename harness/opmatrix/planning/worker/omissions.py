"""Lists the cases of a run's matrices that the run doesn't have, each with the reason."""

from collections.abc import Iterator

from opmatrix.matrix.model import Exclusion
from opmatrix.planning.plan import Absence, Mode, Omitted
from opmatrix.planning.request import Request
from opmatrix.planning.worker.share import RunShare


def find_omitted(share: RunShare, request: Request) -> Iterator[Omitted]:
    """Yields the cases that only full mode has and, if the request wants them explained, all the others.

    The cases of other shards aren't among them, since the shards are cut later.
    """
    whole = share.in_full_mode() if request.mode is Mode.FAST else share
    own = {(case.matrix, case.name) for each in share.matrices for case in each.cases}
    for chosen in whole.matrices:
        # A case that this run has may still be excluded on its host.
        asked = chosen if request.explain else chosen.only(lambda it: (it.matrix, it.name) not in own)
        for case, placed in zip(asked.cases, share.placer.place(asked), strict=True):
            if isinstance(placed, Exclusion):
                yield from [Omitted.excluded(case, placed)] * request.explain
            elif (case.matrix, case.name) not in own:
                yield Omitted.of(case, Absence.FULL_ONLY, "fast mode leaves it out", placed.status)
    if request.explain:
        taken = own | {(case.matrix, case.name) for each in whole.matrices for case in each.cases}
        yield from (it for it in whole.given_away(share) if (it.matrix, it.name) not in taken)
        for chosen in share.matrices:
            for each in (it for it in chosen.excluded if it.name):
                reason = each.exclusion.sentence("it")
                yield Omitted(
                    chosen.matrix.name,
                    each.name,
                    each.suites,
                    each.spelling,
                    Absence.EXCLUDED,
                    reason,
                    None,
                    each.exclusion,
                )
