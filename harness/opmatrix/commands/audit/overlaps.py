"""Finds the cases that two CI jobs both run."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from opmatrix.commands.audit.group import DuplicateGroup
from opmatrix.matrix.model import Declared
from opmatrix.planning.assign import Bid, rank
from opmatrix.planning.jobs.model import line_ups
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.survey import Survey
from opmatrix.results.findings.finding import AuditFinding, Kind
from opmatrix.results.findings.wording import joined


def find_overlaps(survey: Survey) -> Iterator[AuditFinding]:
    takers: dict[Hashable, dict[str, Bid[PlannedCase]]] = defaultdict(dict)
    for event, line_up in enumerate(line_ups(survey.jobs)):
        for bid in survey.division.granted(line_up):
            if bid.item.status.active:
                takers[event, bid.item.case.workload.id, bid.resolved.identity].setdefault(bid.job, bid)
    groups: dict[tuple[str, str, Declared | None], DuplicateGroup] = defaultdict(DuplicateGroup)
    for bids in takers.values():
        best, *others = sorted(bids.values(), key=lambda each: rank(each.resolved))
        for bid in others:
            one_matrix = bid.item.case.matrix == best.item.case.matrix
            listed = survey.division.listed[bid.job].get(bid.resolved.identity) if one_matrix else None
            groups[best.job, bid.job, listed].add(bid.item, bid.item.case.matrix)
    places = {job.name: job.where for job in survey.jobs}
    for (first, job, listed), group in groups.items():
        yield group.finding(
            Kind.JOB_OVERLAP,
            listed.where if listed else places[job],
            places[first],
            subject=f"{job} = {first}{f': {listed.target}' if listed else ''}",
            topic=first,
            message=f"the jobs {first} and {job} both run these cases on {_targets(group)}",
            remedy=f"remove {listed.spelling} from the targets of {job}"
            if listed
            else f"{first} has them from another matrix; remove their rows from {joined(group.places)}, "
            "or give both matrices to one job",
        )


def _targets(group: DuplicateGroup) -> str:
    return joined(
        f"{each.case.declared.spelling}{' (emulated)' if each.resolved.emulator else ''}"
        for each in group.cases.values()
    )
