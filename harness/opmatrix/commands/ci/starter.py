"""The bundled jobs, as the start of a project's own jobs file."""

import json
from importlib import resources

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.commands.ci.install import install_command, pip_arguments
from opmatrix.planning.jobs.load import find_file


def starter_jobs(project: Project, source: str | None) -> str:
    """`source` is where pip finds opmatrix."""
    if path := find_file(project):
        raise InputError("this exists already, so nothing was written", Location(project.show(path)))
    if (arguments := [source] if source else pip_arguments(project.root)) is None:
        raise InputError("say where the runners get opmatrix: --from=SOURCE, a path or URL that pip installs")
    template = resources.files("opmatrix.commands.ci").joinpath("starter.yaml").read_text("utf-8")
    return template.replace("INSTALL", json.dumps(install_command(arguments), ensure_ascii=False))
