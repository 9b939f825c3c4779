"""A user's project in a scratch folder, driven as a user would."""

import json
import re
import shlex
import textwrap
from pathlib import Path

from opmatrix import commands
from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY
from opmatrix.base.project import Project, bundled
from opmatrix.matrix.expand import expand
from opmatrix.matrix.load import load_matrix

ROW = "{in_channels: 3, size: [6, 7], out_channels: 5, kernel: 3}"
WORKLOAD = "conv2d-c3-6x7-o5-k3-fp32"


def matrix_text(targets="llvm", rows=ROW, suite="", top=""):
    return f"targets: [{targets}]\nsuites:\n  - op: conv2d\n    workloads: [{rows}]\n    {suite}\n{top}\n"


def expand_file(path):
    """The expansion of a matrix with the bundled operators, in this process."""
    project = Project(path.parent, path.parent, bundled("ops"), ())
    for module in find_modules(project):
        load(project, module)
    return expand(load_matrix(path, project, REGISTRY.operators))


def table(result):
    """The closing summary, as {target: {column: count}} without the zeros."""
    lines = result.outlines
    start = next(index for index, line in enumerate(lines) if re.match(r"target +passed", line))
    columns = re.split(r"  +", lines[start])[1:]
    rows = {}
    for line in lines[start + 1 :]:
        target, *cells = line.rsplit(maxsplit=len(columns)) or [""]
        if len(cells) != len(columns) or not all(cell.isdigit() for cell in cells):
            break
        rows[target] = {column: int(cell) for column, cell in zip(columns, cells, strict=True) if int(cell)}
    return rows


def results(path):
    """The records of a results file's cases, by name."""
    records = map(json.loads, path.read_text().splitlines())
    return {each["id"].partition("::")[2]: each for each in records if each["type"] == "case"}


def repeat_arguments(result):
    line = next(line for line in result.outlines if line.startswith("repeat "))
    title, program, *arguments = shlex.split(line)
    assert (title, program) == ("repeat", "pytest")
    return arguments


class Workspace:
    support = Path(__file__).parent
    """A pytest in a subprocess needs this on its path, for `loop_conv2d`."""

    def __init__(self, pytester, capsys):
        self.pytester = pytester
        self.path = pytester.path
        self._capsys = capsys

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def matrix(self, *arguments, name="m", **parts):
        return self.write(f"matrices/{name}.yaml", matrix_text(*arguments, **parts))

    def kernels(self, source="", name="mine"):
        """An ops file in which `right` is a correct conv2d, registered as the target `good`."""
        preamble = (
            "import ctypes, os, signal, subprocess, sys, time\nimport numpy as np\nimport opmatrix\n"
            "from loop_conv2d import right\n"
        )
        good = "opmatrix.kernel('conv2d', target='good')(right)\n" if name == "mine" else ""
        return self.write(f"ops/{name}.py", preamble + good + textwrap.dedent(source))

    def run(self, *arguments):
        return self.pytester.runpytest_inprocess(*arguments)

    def command(self, *arguments):
        self._capsys.readouterr()
        status = commands.main(list(arguments))
        return (status, *self._capsys.readouterr())

    def plan(self, *arguments):
        status, out, err = self.command("plan", "--json", *arguments)
        assert status == 0, err
        return json.loads(out)["cases"]

    def audit(self, *arguments):
        status, out, err = self.command("audit", "--json", *arguments)
        assert status == 0, err
        return json.loads(out)

    def doctor(self, *arguments):
        status, out, _ = self.command("doctor", "--json", *arguments)
        checkup = json.loads(out)
        return status, {each["target"]: each for each in checkup["targets"]}, checkup["notes"]

    def refusal(self, *arguments):
        """What pytest says of bad input."""
        result = self.run(*arguments)
        assert result.ret == 4
        assert "Traceback" not in str(result.stdout) + str(result.stderr)
        return str(result.stderr)
