"""Runs an audit: gathers what it reads, looks for each kind of finding, and applies what accepts them."""

import datetime
from collections.abc import Callable, Sequence, Set
from dataclasses import replace

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.commands.audit.baseline import Baseline
from opmatrix.commands.audit.blind_spots import find_blind_spots
from opmatrix.commands.audit.duplicates import find_duplicates
from opmatrix.commands.audit.history import find_losses, repeated_runs
from opmatrix.commands.audit.model import Audit, AuditItem, AuditOptions
from opmatrix.commands.audit.overlaps import find_overlaps
from opmatrix.commands.audit.prove.proof import prove
from opmatrix.commands.audit.stale import find_stale
from opmatrix.commands.audit.suites.scan import scan
from opmatrix.commands.audit.waste import CaseTimes
from opmatrix.machine.detect import count_cores
from opmatrix.planning.client import open_planner
from opmatrix.planning.request import Request
from opmatrix.planning.survey import Survey
from opmatrix.results.findings.comments import Comments
from opmatrix.results.findings.finding import Acceptance, Kind
from opmatrix.results.findings.holes import find_holes, unexecuted_without_jobs
from opmatrix.results.findings.wording import joined
from opmatrix.results.gather import result_files
from opmatrix.results.results_reader import RecordedRun, read_results
from opmatrix.results.summary import counted

_OF_A_PROOF = {Kind.SAME_CODE, Kind.UNUSED_FEATURE}
_OF_TESTS = {Kind.REPEATED_TARGET, Kind.UNGUARDED_TARGET, Kind.UNREADABLE}


def run_audit(
    project: Project, request: Request, options: AuditOptions, progress: Callable[[int, int], None]
) -> Audit:
    runs, base = (
        [read_results(path, project.show(path)) for path in result_files(it)]
        for it in (options.results, options.base)
    )
    baseline = options.baseline and Baseline(project, options.baseline, may_be_new=options.reason is not None)
    with open_planner(project) as planner:
        survey = planner.survey(request, options.profiles, options.prove)
    if not (survey.matrices or survey.jobs or options.tests or base):
        folder = project.show(project.matrices)
        raise InputError(f"nothing to audit: {folder} has no matrix; give --matrix, or --tests")
    cases = {case.id: case for matrix in survey.matrices for case in matrix.expansion.cases}
    audit = Audit(list(survey.hosts), _read(survey, len(cases)), notes=_notes(survey, project, runs, base))
    findings = [
        *find_duplicates(survey),
        *find_overlaps(survey),
        *find_holes(survey, runs),
        *find_blind_spots(project, survey),
        *find_stale(survey, runs, datetime.date.today()),
        *find_losses(base, runs, cases),
    ]
    own = [matrix.where.source for matrix in survey.matrices if not matrix.borrowed]
    own += [job.where.source for job in survey.jobs[:1] if not request.matrices]
    files = {*own, *(matrix.where.source for matrix in survey.matrices), *(run.shown for run in base)}
    if options.prove:
        proof = prove(
            project,
            survey.compilable,
            survey.uncompiled,
            workers=count_cores(),
            timeout=options.timeout,
            progress=progress,
        )
        findings += proof.findings
        audit.read.append(f"the code of {counted(proof.compiled, 'compile')}")
        audit.notes += proof.notes
        audit.failures += proof.failures
    if options.tests:
        scanned = scan(options.tests, survey.hosts, project.show)
        findings += scanned.findings
        files |= set(map(project.show, scanned.files)) | set(scanned.defaults)
        audit.unjudged = scanned.unjudged
        audit.notes += [f"tests that name no targets take them from {each}" for each in scanned.defaults]
        audit.read.append(
            f"{counted(len(scanned.files), 'Python file')} ({counted(scanned.lists, 'target list')})"
        )
        audit.notes += scanned.notes
    # A bundled matrix's comments, like its known failures, speak of the bundled kernels alone.
    replaced = {
        it.case.declared.where
        for it in survey.compilable
        if it.case.declared.bundled and not it.kernel.bundled
    }
    comments, times = Comments(project, findings), CaseTimes([*base, *runs])
    for finding in sorted(findings, key=lambda each: (each.where.source, each.where.line or 0, each.kind)):
        foreign = finding.kind in _OF_A_PROOF and finding.where in replaced
        acceptance = None if foreign else comments.accept(finding)
        acceptance = acceptance or (baseline.accept(finding) if baseline else None)
        audit.items.append(AuditItem(finding, times.waste(finding.wasted), acceptance))
    kinds = _kinds_sought(options)
    audit.notes += [
        f"{each.acceptance.where} accepts {'an' if each.kind[0] in 'aeiou' else 'a'} {each.kind} finding "
        "that this audit doesn't have"
        for each in comments.unused(own)
        if each.kind in kinds
    ]
    audit.notes += [
        f"{each.acceptance.where} accepts nothing, because its line has findings about {joined(targets)}; "
        f"give each a comment with its topic: accept {each.kind}[TOPIC]"
        for each, targets in comments.vague.items()
    ]
    if baseline:
        _settle(audit, baseline, options.reason, kinds, files)
    return audit


def _settle(audit: Audit, baseline: Baseline, reason: str | None, kinds: Set[Kind], files: Set[str]) -> None:
    """Note the baseline's mended entries or, given a `reason`, accept the open findings and rewrite it."""
    mended, unseen = baseline.unused(kinds, files)
    if reason is not None:
        fresh = Acceptance(reason, baseline.where)
        audit.items = [replace(each, acceptance=each.acceptance or fresh) for each in audit.items]
        accepted = (
            (it.finding, by.reason) for it in audit.items if (by := it.acceptance) and by.where == fresh.where
        )
        audit.notes.append(
            f"wrote {counted(baseline.write(unseen, accepted), 'finding')} to {baseline.where}"
        )
    elif mended:
        audit.notes.append(
            f"{baseline.where} holds {counted(len(mended), 'finding')} that this audit doesn't have"
        )


def _kinds_sought(options: AuditOptions) -> set[Kind]:
    optional = (
        (_OF_A_PROOF, options.prove),
        (_OF_TESTS, options.tests),
        ({Kind.NO_LONGER_RUN}, options.base),
    )
    return set(Kind).difference(*(kinds for kinds, asked in optional if not asked))


def _read(survey: Survey, cases: int) -> list[str]:
    names = [matrix.name for matrix in survey.matrices]
    matrices = [f"{joined(names)} ({counted(cases, 'case')})"] if names else []
    return matrices + [counted(len(survey.jobs), "job")] * bool(survey.jobs)


def _notes(
    survey: Survey, project: Project, runs: Sequence[RecordedRun], base: Sequence[RecordedRun]
) -> list[str]:
    notes = [f"{run.shown} is cut off: its run didn't end" for run in (*base, *runs) if not run.end]
    if not base:
        notes += [
            f"{one} and {other} hold the same cases; to compare them, give the earlier as --base"
            for one, other in repeated_runs(runs)[:1]
        ]
    if not survey.jobs and (targets := unexecuted_without_jobs(survey)):
        notes.append(
            f"{joined(survey.hosts)} can't execute {joined(targets)} natively; with a "
            f"{project.show(project.jobs)} the audit would say whether any job does"
        )
    return notes
