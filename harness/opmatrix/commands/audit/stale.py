"""Finds the excludes, known failures, numerics and jobs that no longer do anything."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from opmatrix.base.checks import KnownFailure
from opmatrix.base.errors import Location
from opmatrix.matrix.model import FilterEntry
from opmatrix.planning.jobs.model import line_ups
from opmatrix.planning.survey import Survey
from opmatrix.results.allowed import allowed_choices
from opmatrix.results.findings.finding import AuditFinding, Kind
from opmatrix.results.merge import vanished_from
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import counted

_REMOVE = "remove it, or correct its filter"


def find_stale(survey: Survey, runs: Sequence[RecordedRun], today: datetime.date) -> Iterator[AuditFinding]:
    uses: dict[tuple[Location, str, str], list[FilterEntry]] = defaultdict(list)
    for matrix in survey.matrices:
        for entry in matrix.expansion.entries:
            uses[entry.where, entry.role, entry.text].append(entry)
    own = {matrix.where.source for matrix in survey.matrices if not matrix.borrowed}
    passed = _passed(survey, runs)
    for entries in uses.values():
        entry = next((each for each in entries if each.fatal), entries[0])
        if entry.fatal:
            cause = entry.idle.removeprefix("this filter ").removesuffix("; correct it or remove it")
            yield _finding(entry, f"{cause} (so a run refuses the matrix)", _REMOVE)
        elif count := max(passed[each.known] for each in entries):
            cause = f"didn't happen in {counted(count, 'case')} of the results"
            yield _finding(entry, cause, "remove it, narrow it, or lift it", count)
        elif entry.where.source not in own:
            continue  # a matrix that isn't audited may need it
        elif all(each.idle for each in entries):
            yield _finding(entry, f"does nothing: {entry.idle}", _REMOVE)
        elif cause := _past(entry, survey):
            yield _finding(entry, cause, _REMOVE)
        elif entry.known and entry.known.flaky_until and entry.known.flaky_until < today:
            cause = f"was flaky until {entry.known.flaky_until}, and is strict now"
            yield _finding(entry, cause, "remove flaky_until, or the entry, or give a later date")
    yield from _unneeded(runs, own)
    yield from _idle_jobs(survey)


def _finding(entry: FilterEntry, cause: str, remedy: str, cases: int = 0) -> AuditFinding:
    check = f" on {entry.known.check}" if entry.known else ""
    subject = f"{entry.role}{check} {entry.text}"
    return AuditFinding(Kind.STALE, entry.where, subject, f"the {subject} {cause}", remedy, cases=cases)


def _past(entry: FilterEntry, survey: Survey) -> str:
    """Say why an entry's conditions no longer hold. One for a later library is early, not stale."""
    libraries = next(iter(survey.hosts.values())).libraries
    for name, specifiers in entry.when.versions:
        if _outgrown(specifiers, version := libraries.get(name, "")):
            return f"is for {name.upper()} {specifiers}, and this is {version}"
    archs = {bid.resolved.arch for bid in survey.division.offered}
    if archs and entry.when.archs and archs.isdisjoint(entry.when.archs):
        return f"is for {' or '.join(sorted(entry.when.archs))}, which no target resolves to in any job"
    return ""


def _outgrown(specifiers: str, installed: str) -> bool:
    try:
        version = Version(installed)
        return any(
            each.operator in {"<", "<=", "==", "~="}
            and not each.contains(version, prereleases=True)
            and version >= Version(each.version.removesuffix(".*"))
            for each in SpecifierSet(specifiers)
        )
    except InvalidVersion:
        return False  # no TVM


def _passed(survey: Survey, runs: Sequence[RecordedRun]) -> Counter[KnownFailure | None]:
    """Count the passes of each known failure. Results name it by check and reason, since lines move."""
    stale = {each.id: each.stale for run in runs for each in run.records if each.stale}
    gone = {(each.where.rpartition(":")[0], each.reason) for each in vanished_from(runs)}
    absent = {
        each.id: [it.reason for it in each.intermittent if (it.where.rpartition(":")[0], it.reason) in gone]
        for run in (runs if gone else ())
        for each in run.records
    }
    return Counter(
        excuse.said
        for matrix in survey.matrices
        for case in matrix.expansion.cases
        for excuse in case.excuses
        if isinstance(excuse.said, KnownFailure)
        if str(excuse.said) in stale.get(case.id, ()) or excuse.said.reason in absent.get(case.id, ())
    )


def _unneeded(runs: Sequence[RecordedRun], own: Container[str]) -> Iterator[AuditFinding]:
    """Report each choice that the project declares and that no case of the results needed."""
    for each in allowed_choices(case for run in runs for case in run.records):
        source, _, line = each.where.rpartition(":")
        if not each.needed and line.isdecimal() and (source in own or not each.bundled):
            subject = f"declaration {each.choice} ({each.reason})"
            message = f"the {subject} was needed by none of its {counted(each.cases, 'case')} in the results"
            remedy = "remove it, or accept this finding if other machines or other cases need it"
            where = Location(source, int(line))
            yield AuditFinding(
                Kind.STALE, where, subject, message, remedy, each.choice.partition(":")[0], cases=each.cases
            )


def _idle_jobs(survey: Survey) -> Iterator[AuditFinding]:
    audited = {matrix.file for matrix in survey.matrices}
    busy = {bid.job for each in line_ups(survey.jobs) for bid in survey.division.granted(each)}
    for job in survey.jobs:
        if job.name not in busy and not job.tests and job.matrices <= audited:
            yield AuditFinding(
                Kind.STALE,
                job.where,
                subject=f"job {job.name}",
                message=f"the job {job.name} gets no case: each is another job's, or its host can't run it",
                remedy="remove the job, declare a target for its host, or list one under its targets",
                cases=0,
            )
