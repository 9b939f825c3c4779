"""Tells whether results files come from one plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from opmatrix.planning.fingerprint import digest
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.summary import counted, sampled


def disagreements(runs: Sequence[RecordedRun]) -> list[str]:
    """Lists the pairs of files that come from different plans, each with the first thing that differs."""
    claims: dict[tuple[str, Hashable], dict[Hashable, RecordedRun]] = defaultdict(dict)
    for run in runs:
        for what, among, value in _claims(run):
            claims[what, among].setdefault(value, run)
    pairs: dict[tuple[str, str], str] = {}
    for (what, _), by_value in claims.items():
        first, *others = by_value.values()
        for other in others:
            pairs.setdefault((first.shown, other.shown), what)
    problems = [f"{one} and {other} are from different plans: {what}" for (one, other), what in pairs.items()]
    return problems or list(_stray_modes(runs))


def lost_tests(runs: Sequence[RecordedRun]) -> Iterator[str]:
    """Reports the tests that one job left to another job, which then never collected them."""
    ends = {run.header.job: run.end.tests for run in runs if run.end}
    lost: dict[str, dict[str, str]] = defaultdict(dict)
    for job, ceded in (each for tests in ends.values() for each in tests.ceded.items()):
        if job in ends:
            lost[job] |= {name: node for name, node in ceded.items() if name not in ends[job].collected}
    for job, tests in lost.items():
        if tests:
            some = sampled(tests.values(), len(tests))
            yield f"the job {job} didn't collect {counted(len(tests), 'test')} that others left to it: {some}"


def _stray_modes(runs: Sequence[RecordedRun]) -> Iterator[str]:
    """Reports a mix of modes that the jobs file doesn't have, in which a case may fall between two jobs."""
    jobs = [run.header for run in runs if run.header.job and run.header.fingerprint]
    modes = {each.job: each.mode for each in jobs}
    if len(set(modes.values())) > 1 and not any(
        modes.items() <= it.items() for it in jobs[0].origin.line_ups
    ):
        told = ", ".join(f"{job} {mode}" for job, mode in modes.items())
        yield f"the jobs ran in modes that their file never gives them together ({told}); set 'mode' there"


def _claims(run: RecordedRun) -> Iterator[tuple[str, Hashable, Hashable]]:
    """Yields what runs must agree on: the message if they don't, a key for which runs, and the value."""
    header, origin = run.header, run.header.origin
    if header.fingerprint is None:
        return
    yield "their jobs files differ, or only one is a job's", None, digest([origin.jobs, origin.line_ups])
    explored = origin.explore and (origin.explore, header.seed)
    yield "they explore other workloads; give all the same --matrix-explore and --matrix-seed", None, explored
    yield "their modes differ", header.job, header.mode
    yield "they are cut into different numbers of shards", header.job, run.shard[1]
    yield "they have different matrices; report on each run by itself", header.job, frozenset(origin.matrices)
    for name, cases in origin.matrices.items():
        yield f"the matrix {name} differs", None, cases
    for name, division in origin.divisions.items():
        yield (
            f"they divide {name} among the jobs differently, by their jobs files or their compilers",
            header.mode,
            division,
        )
    yield "their cases or their durations files differ", header.job, header.fingerprint
