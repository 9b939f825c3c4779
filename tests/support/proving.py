"""Cases for a proof: planned for several hosts, as an audit does."""

import sys
import textwrap

from opmatrix.base.project import Project
from opmatrix.planning.client import open_planner
from opmatrix.planning.request import Request


def write_project(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"))
    return Project(root, root / "matrices", root / "ops", tuple(sys.path))


def plan_matrices(project, profiles):
    with open_planner(project) as planner:
        survey = planner.survey(Request(project.root, "--"), profiles, proving=True)
    names = (each.name for each in survey.matrices)
    return {name: [each for each in survey.compilable if each.case.matrix == name] for name in names}


def unwatched(done, total):
    pass
