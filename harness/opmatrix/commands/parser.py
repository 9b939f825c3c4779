"""Builds the parser of `opmatrix` from the options of each subcommand."""

import argparse
import importlib.metadata
from typing import NoReturn

from opmatrix.commands import bundle, cache, host, init, report, schema
from opmatrix.commands.audit import command as audit
from opmatrix.commands.ci import command as ci
from opmatrix.commands.doctor import command as doctor
from opmatrix.commands.importing import command as importing
from opmatrix.commands.overview import command as overview
from opmatrix.commands.plan import command as plan
from opmatrix.commands.shrink import command as shrink
from opmatrix.commands.triage import command as triage

BAD_INPUT = 4


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.format_usage()}{self.prog}: error: {message}\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="opmatrix", description="Run matrices with 'pytest --matrix=NAME'; inspect them here."
    )
    parser.add_argument(
        "--version", action="version", version=f"opmatrix {importlib.metadata.version('opmatrix')}"
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for function, add_options, summary in (
        (init.init, init.add_options, "start a project with a matrix, a kernel, a schedule and an operator"),
        (importing.import_, importing.add_options, "write a matrix from a model, a log or a batch file"),
        (overview.list_, overview.add_options, "show the matrices, operators and targets that exist"),
        (host.host, host.add_options, "show what this machine has"),
        (plan.plan, plan.add_options, "show what would run, and why the rest would not"),
        (
            audit.audit,
            audit.add_options,
            "find duplicate coverage and holes, in matrices, jobs and Python tests",
        ),
        (ci.ci, ci.add_options, "write a GitHub workflow or a Jenkinsfile from the jobs file"),
        (report.report, report.add_options, "merge results, and prove that each planned case ran once"),
        (triage.triage, triage.add_options, "group failures by cause, and record them as known failures"),
        (doctor.doctor, doctor.add_options, "try each target, and say what is wrong and how to mend it"),
        (bundle.bundle, bundle.add_options, "compile a plan's kernels into a file that runs with no TVM"),
        (
            shrink.shrink,
            shrink.add_options,
            "reduce a failing case to simple parameters that fail the same way",
        ),
        (cache.cache, cache.add_options, "show the compile cache, or clear it"),
        (schema.schema, None, "print the JSON Schema of matrices, with this project's operators"),
    ):
        subparser = subparsers.add_parser(function.__name__.rstrip("_"), help=summary, allow_abbrev=False)
        subparser.set_defaults(command=function)
        if add_options:
            add_options(subparser)
    return parser
