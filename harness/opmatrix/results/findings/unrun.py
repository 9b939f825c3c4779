"""Lists the cases that no job runs, and whether a comment accepts that. A job's results record this."""

from opmatrix.base.project import BUNDLED_MATRICES, Project
from opmatrix.planning.client import Planner
from opmatrix.planning.fingerprint import Hole
from opmatrix.planning.request import Request
from opmatrix.planning.survey import Survey
from opmatrix.results.findings.comments import Comments
from opmatrix.results.findings.finding import AuditFinding, Kind
from opmatrix.results.findings.holes import find_holes


def unrun_cases(planner: Planner) -> tuple[Hole, ...]:
    return holes_in(planner.survey(Request(planner.project.root, "--"), (), proving=False), planner.project)


def holes_in(survey: Survey, project: Project) -> tuple[Hole, ...]:
    findings = list(find_holes(survey, ()))
    comments = Comments(project, findings)
    # A report already shows each declined case, so only a target that takes no case at all is a hole.
    cases = (each for placed in survey.placed.values() for each in placed)
    working = {(it.case.declared.where, it.case.declared.spelling) for it in cases if it.status.active}
    return tuple(
        _hole(each, comments)
        for each in findings
        if each.kind is not Kind.ONLY_EMULATED
        if each.topic != "unsupported" or (each.where, *each.targets) not in working
    )


def _hole(finding: AuditFinding, comments: Comments) -> Hole:
    """Converts a finding for the results file. A hole in a bundled matrix doesn't fail the report."""
    acceptance = comments.accept(finding)
    comment = f"# opmatrix: accept {finding.kind}[{finding.topic}]: REASON"
    tolerated = acceptance or finding.where.source.startswith(BUNDLED_MATRICES)
    return Hole(
        subject=finding.subject if finding.topic == "matrix" else finding.targets[0],
        where=str(finding.where),
        message=finding.message,
        cases=finding.cases or 0,
        accepted=acceptance.reason if acceptance else "",
        remedy="" if tolerated else f"{finding.remedy}, or write '{comment}' above that line",
    )
