"""The command line of `opmatrix`."""

import argparse
import importlib.metadata
from typing import Any, NoReturn

from opmatrix.base.checks import Check
from opmatrix.commands import cache, commands, report
from opmatrix.commands.arguments import add_matrices, add_modes
from opmatrix.commands.audit import command as audit
from opmatrix.commands.ci import command as ci
from opmatrix.machine.profiles import PROFILES
from opmatrix.plugin.options import command, cpu_model, file, folder, seconds, shard, threads
from opmatrix.running.runner import DEFAULT_TIMEOUT

BAD_INPUT = 4
_HOST_HELP = (
    f"a profile ({', '.join(PROFILES)}) or a file from 'opmatrix host --json', in place of this machine"
)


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
        (commands.init, _init, "start a project with a matrix, a kernel, a schedule and an operator"),
        (commands.host, _host, "show what this machine has"),
        (commands.plan, _plan, "show what would run, and why the rest would not"),
        (
            audit.audit,
            audit.add_options,
            "find duplicate coverage and holes, in matrices, jobs and Python tests",
        ),
        (ci.ci, ci.add_options, "write a GitHub workflow or a Jenkinsfile from the jobs file"),
        (report.report, report.add_options, "merge results, and prove that each planned case ran once"),
        (commands.doctor, _doctor, "try each target, and say what is wrong and how to mend it"),
        (commands.bundle, _bundle, "compile a plan's kernels into a file that runs with no TVM"),
        (commands.shrink, _shrink, "reduce a failing case to simple parameters that fail the same way"),
        (cache.cache, cache.add_options, "show the compile cache, or clear it"),
        (commands.schema, None, "print the JSON Schema of matrices, with this project's operators"),
    ):
        subparser = subparsers.add_parser(function.__name__, help=summary, allow_abbrev=False)
        subparser.set_defaults(command=function)
        if add_options:
            add_options(subparser)
    return parser


def _init(init: argparse.ArgumentParser) -> None:
    init.add_argument("folder", nargs="?", default=".", type=folder, help="the default is the current one")


def _host(host: argparse.ArgumentParser) -> None:
    host.add_argument("--host", metavar="PROFILE", help=_HOST_HELP)
    host.add_argument("--json", action="store_true", help="print a profile that --host can read")


def _selection(parser: argparse.ArgumentParser, needs_matrix: bool = True) -> None:
    add_matrices(parser, needs_matrix)
    add_modes(parser)
    parser.add_argument(
        "--target",
        metavar="SPEC",
        action="append",
        default=[],
        help="in place of the declared targets; repeats",
    )
    parser.add_argument("--host", metavar="PROFILE", help=_HOST_HELP)


def _emulation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--emulate", "--matrix-emulate", action="store_true", help="under QEMU what the CPU can't run"
    )
    parser.add_argument(
        "--emulate-cpu",
        "--matrix-emulate-cpu",
        metavar="MODEL",
        type=cpu_model,
        help="the same, as this model of QEMU's",
    )


def _bundle(bundle: argparse.ArgumentParser) -> None:
    _selection(bundle)
    bundle.set_defaults(emulate=False, emulate_cpu="")
    bundle.add_argument(
        "-o", "--output", metavar="FILE", type=file, required=True, help="the bundle to write"
    )
    bundle.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        help="for one kernel (default 120)",
    )


def _doctor(doctor: argparse.ArgumentParser) -> None:
    for name, metavar, summary in (
        ("--matrix", "NAME", "try this matrix's targets; repeats"),
        ("--target", "SPEC", "try this target, which must be available; repeats"),
    ):
        doctor.add_argument(name, metavar=metavar, action="append", default=[], help=summary)
    _emulation(doctor)
    doctor.add_argument(
        "--timeout", metavar="SECONDS", type=seconds, default=30, help="for one case (default 30)"
    )
    doctor.add_argument(
        "--wrapper", metavar="COMMAND", type=command, default=(), help="run the kernels under it"
    )
    doctor.add_argument("--json", action="store_true", help="print the findings as JSON")


def _plan(plan: argparse.ArgumentParser) -> None:
    _selection(plan, needs_matrix=False)
    _emulation(plan)
    plan.add_argument("--job", metavar="NAME", help="the cases of this CI job, on the host that it promises")
    plan.add_argument("--shard", metavar="K/N", type=shard, help="the Kth of N shards, from 1")
    plan.add_argument(
        "--require",
        metavar="SPEC",
        action="append",
        default=[],
        help="exit 1 unless this target would execute; repeats",
    )
    plan.add_argument("-v", "--verbose", action="store_true", help="list every case")
    plan.add_argument("--json", action="store_true", help="print every case as JSON")


def _shrink(shrink: argparse.ArgumentParser) -> None:
    """It also takes pytest's spellings, so that a failure's repeat command can be pasted."""

    def add(name: str, metavar: str, help: str, **settings: Any) -> None:
        shrink.add_argument(f"--{name}", f"--matrix-{name}", metavar=metavar, help=help, **settings)

    shrink.add_argument("node_id", metavar="NODE_ID", help="matrices/NAME.yaml::CASE")
    shrink.add_argument("--check", choices=list(map(str, Check)), metavar="CHECK", help="the failure to keep")
    shrink.add_argument(
        "--matrix", metavar="PATH", action="append", default=[], help="the case's matrix file"
    )
    add("target", "SPEC", "a target that the matrix doesn't declare", action="append", default=[])
    add("resolve", "SPEC", "what the case's target must resolve to")
    add("seed", "N", "the seed of the inputs (default 0)", type=int, default=0)
    add("threads", "N", "the threads that the kernel may use (default: all cores)", type=threads)
    add("timeout", "SECONDS", "the limit for one run (default 120)", type=seconds, default=DEFAULT_TIMEOUT)
    add("save", "DIR", "save the smallest failure's arrays in DIR/CASE", type=folder)
    _emulation(shrink)
    shrink.set_defaults(locating=[])
    for option, word in (("-c", "--config-file"), ("--rootdir", "--rootdir"), ("-o", "--override-ini")):
        shrink.add_argument(
            option,
            dest="locating",
            metavar="VALUE",
            action="append",
            type=f"{word}={{}}".format,
            help="as for pytest",
        )
