"""Writes the first jobs file and the ignore lines, and tells the user what is left to do."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.base.stored import write_whole
from opmatrix.commands.ci.install import install_command
from opmatrix.commands.ci.repository import Repository
from opmatrix.commands.ci.starter.choice import ALWAYS_OFFERED, X86, Choice, choose_jobs
from opmatrix.commands.ci.starter.draft import Draft, DraftJob
from opmatrix.commands.ci.starter.imports import configured_plugins, project_imports
from opmatrix.commands.ci.starter.packages import (
    SharedSetup,
    opmatrix_arguments,
    with_packages_here,
)
from opmatrix.commands.output import CommandOutput
from opmatrix.matrix.files import own_matrices
from opmatrix.planning.client import open_planner
from opmatrix.planning.jobs.load import find_file
from opmatrix.planning.jobs.model import Unfit
from opmatrix.planning.jobs.needs import Libraries

_WITHOUT_A_MATRIX = "conv2d"


def start_jobs(project: Project, source: str | None) -> CommandOutput:
    if path := find_file(project):
        raise InputError("this exists already, so nothing was written", Location(project.show(path)))
    repository = Repository.around(project.root)
    setup = SharedSetup(project, repository, opmatrix_arguments(project, repository, source))
    own = [project.show(path) if path.stem == "all" else path.stem for path in own_matrices(project)]
    matrices = own or [_WITHOUT_A_MATRIX]
    notes = [] if own else [f"The project has no matrix, so the jobs run the bundled {_WITHOUT_A_MATRIX}."]
    with open_planner(project) as planner:
        libraries = with_packages_here(planner.libraries())
        modules, packages = project_imports(project, repository, libraries.compilers)
        setup.add_imports(modules, libraries)
        setup.add_packages(packages)
        setup.add_packages(configured_plugins(), portable=True)
        try:
            choice = choose_jobs(planner, matrices, libraries, portable=not setup.native)
        except Unfit as error:
            notes.append(f"The jobs are a guess, so check them with 'opmatrix audit' later: {error.message}.")
            choice = _guess(setup, libraries)
    if not choice.jobs:
        raise InputError(f"no usual machine can execute a case of {', '.join(matrices)}; see 'opmatrix plan'")
    _complete(setup, choice, libraries)
    draft = Draft(
        matrices,
        [_with_setup(job, choice, setup, libraries) for job in choice.jobs],
        [_with_setup(job, choice, setup, libraries) for job in choice.waiting],
        setup.commands(),
        list(dict.fromkeys(setup.todo)),
        choice.unrun,
        repository.main_branches(),
        f"{sys.version_info.major}.{sys.version_info.minor}",
    )
    write_whole(project.jobs, shown := os.path.relpath(project.jobs), draft.text())
    written = [f"wrote {shown}"]
    try:
        if repository.ignore_outputs(in_subfolder=repository.root != project.root.resolve()):
            written.append(
                f"added the pipeline's folders to {os.path.relpath(repository.root / '.gitignore')}"
            )
    except InputError as error:
        notes.append(str(error))
    return CommandOutput([*written, "", *_advice(draft, setup), *notes, "Next, run 'opmatrix ci github'."])


def _guess(setup: SharedSetup, libraries: Libraries) -> Choice:
    """Without its compiler, a matrix can't be planned. The first job then gets every compiler's targets."""
    for each in libraries.compilers:
        setup.add_compiler(each, libraries)
    usual = {job.name: {*libraries.usual[job.host]} - {*libraries.usual[X86.host]} for job in ALWAYS_OFFERED}
    waiting = [
        replace(
            job, libraries=[word for word, names in libraries.words.items() if usual[job.name] & {*names}]
        )
        for job in ALWAYS_OFFERED
    ]
    return Choice([X86], waiting, {}, [])


def _complete(setup: SharedSetup, choice: Choice, libraries: Libraries) -> None:
    """Add what every job needs: the compilers, the packages of backends, and the files of targets."""
    for needs in choice.needs.values():
        setup.add_imports(needs.modules | (needs.libraries.keys() & libraries.compilers), libraries)
        absent = (Path(each) for each in needs.files if setup.repository.why_absent(Path(each)))
        setup.todo += [f"Add the commands that build {setup.project.show(each)!r}." for each in absent]


def _with_setup(job: DraftJob, choice: Choice, setup: SharedSetup, libraries: Libraries) -> DraftJob:
    promised = [name for word in job.libraries for name in libraries.words[word]]
    # No word stands for a library that all of a backend's targets need. A job may come to get any of them.
    named = {name for each in libraries.words.values() for name in each} | libraries.compilers.keys()
    implied = [name for each in choice.needs.values() for name in each.libraries if name not in named]
    found = (libraries.packages[name] for name in (*promised, *implied) if name in libraries.packages)
    pinned = setup.pinned(dict.fromkeys(it for each in found for it in each.requirements))
    new = [each for each in pinned if each not in setup.requirements]
    return replace(job, setup=[install_command(new)] if new else [])


def _advice(draft: Draft, setup: SharedSetup) -> list[str]:
    def names(jobs: list[DraftJob]) -> str:
        return ", ".join(job.name for job in jobs)

    hosted, own = ([job for job in draft.jobs if job.hosted is each] for each in (True, False))
    sentences = {
        "On GitHub's runners: {}.": names(hosted),
        "GitHub's runners can't check these matrices, so you need a runner of your own for: {}.": names(own),
        "To uncomment once you have their runners: {}.": names([*draft.waiting]),
        "Before you uncomment a job on Arm, see that it can install: {}.": ", ".join(
            dict.fromkeys(setup.native if any(job.hosted for job in draft.waiting) else ())
        ),
        "Until then, no job runs these targets, and each report says so: {}.": "; ".join(draft.unrun),
        "The set-up isn't complete. {}": " ".join(draft.todo),
    }
    return [sentence.format(subject) for sentence, subject in sentences.items() if subject]
