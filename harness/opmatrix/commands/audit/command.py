"""The `opmatrix audit` command, which reports duplicate and missing coverage."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from opmatrix.base.errors import InputError
from opmatrix.commands.arguments import absolute, add_matrices, add_modes, request_of
from opmatrix.commands.audit.baseline import DEFAULT_REASON
from opmatrix.commands.audit.examine import run_audit
from opmatrix.commands.audit.model import AuditOptions
from opmatrix.commands.audit.text import audit_json, audit_text
from opmatrix.commands.output import CommandOutput, as_json
from opmatrix.commands.status import StatusLine
from opmatrix.planning.plan import Mode
from opmatrix.plugin.options import seconds
from opmatrix.plugin.rootdir import find_project
from opmatrix.results.summary import counted
from opmatrix.running.runner import DEFAULT_TIMEOUT


def add_options(parser: argparse.ArgumentParser) -> None:
    def add(name: str, metavar: str, help: str, **settings: Any) -> None:
        parser.add_argument(name, metavar=metavar, help=help, **settings)

    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    parser.set_defaults(target=[], emulate=False, emulate_cpu="")
    add_matrices(parser, required=False)
    add(
        "--host",
        "PROFILE",
        "in place of the jobs' hosts or this machine; repeats",
        action="append",
        default=[],
    )
    parser.add_argument(
        "--prove", action="store_true", help="compile the cases, and compare their machine code"
    )
    add_modes(parser)
    add("--timeout", "SECONDS", "for one compile (default 120)", type=seconds, default=DEFAULT_TIMEOUT)
    add("--tests", "DIR", "read these Python tests, without importing them", type=absolute, **many)
    add("--results", "FILE", "a run's results, for measured times and stale entries", type=absolute, **many)
    add("--base", "FILE", "an earlier run's results, for cases that no longer run", type=absolute, **many)
    baseline = parser.add_mutually_exclusive_group()
    baseline.add_argument(
        "--baseline", metavar="FILE", type=absolute, help="accept the findings in this file"
    )
    baseline.add_argument(
        "--write-baseline", metavar="FILE", type=absolute, help="accept all, and keep them here"
    )
    add("--reason", "TEXT", "the reason for the findings that --write-baseline adds")
    parser.add_argument("--check", action="store_true", help="exit 1 on a finding that isn't accepted")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the accepted findings too")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def audit(arguments: argparse.Namespace) -> CommandOutput:
    if arguments.base and not arguments.results:
        raise InputError("--base needs the later run to compare it with; add --results")
    if arguments.reason is not None and not (arguments.write_baseline and arguments.reason.strip()):
        raise InputError("--reason takes some text, and goes with --write-baseline")
    project = find_project()
    sys.path[:] = project.python_path
    options = AuditOptions(
        profiles=arguments.host,
        prove=arguments.prove,
        timeout=arguments.timeout,
        tests=arguments.tests,
        results=arguments.results,
        base=arguments.base,
        baseline=arguments.baseline or arguments.write_baseline,
        reason=arguments.write_baseline and (arguments.reason or DEFAULT_REASON),
    )
    request = replace(request_of(arguments), mode=Mode(arguments.mode))
    with StatusLine("planning" if options.prove else "auditing") as status:
        then = "reading the tests" if options.tests else "comparing"
        made = run_audit(
            project, request, options, partial(status.count, "compiling", "{} of at most {}", then)
        )
    lines = as_json(audit_json(made)) if arguments.json else audit_text(made, arguments.verbose)
    problems = [f"the audit has {counted(len(made.open), 'finding')}"] if made.open else []
    problems += (
        [f"the proof is incomplete: {counted(len(made.failures), 'failure')}"] if made.failures else []
    )
    return CommandOutput(lines, problems if arguments.check else ())
