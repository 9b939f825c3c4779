"""The `opmatrix import` command, which writes a matrix from models, logs and batch files."""

import argparse
import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.base.outcome import Outcome
from opmatrix.base.process.worker import Worker, WorkerError
from opmatrix.base.project import SHARED
from opmatrix.base.stored import write_whole
from opmatrix.commands.importing.formats import read_source
from opmatrix.commands.importing.layer import Source
from opmatrix.commands.importing.onednn.drivers import NAMES
from opmatrix.commands.importing.tally import Tally, make_tally
from opmatrix.commands.importing.text import account, matrix_text
from opmatrix.commands.output import CommandOutput, inert
from opmatrix.matrix.files import SUFFIXES
from opmatrix.planning.client import Planner
from opmatrix.planning.request import Request
from opmatrix.plugin.rootdir import find_project
from opmatrix.results.summary import counted

_DEFAULT_TARGETS = {"tvm": "llvm", "torch": "torch", "onnxruntime": "onnxruntime", "onednn": "onednn"}
"""Each library's target. An operator gets the first library that is installed and has a kernel for it."""


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files", metavar="FILE", nargs="+", type=Path, help="ONNX, .pt2, an ONEDNN_VERBOSE log, or benchdnn's"
    )
    add("-o", "--output", metavar="MATRIX", type=Path, required=True, help="such as matrices/NAME.yaml")
    add("--force", action="store_true", help="replace the matrix if it exists")
    add("--target", metavar="SPEC", action="append", default=[], help="a target of the matrix; repeats")
    add(
        "--dim",
        metavar="NAME=SIZE",
        action="append",
        default=[],
        type=_size,
        help="set a dynamic size; repeats",
    )
    add("--driver", metavar="NAME", choices=NAMES, default="", help="benchdnn's driver, such as conv or pool")


def _size(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"(.+?) *= *([1-9]\d{0,17})", text.strip())):
        raise argparse.ArgumentTypeError(f"expected a name and a size, as in batch=1, not {text!r}")
    return match[1], int(match[2])


def import_(arguments: argparse.Namespace) -> CommandOutput:
    output = arguments.output
    _check_output(output, arguments.force)
    project = find_project()
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    service = "opmatrix.planning.worker.imported"
    with Worker(service, python_path=project.python_path, environment=environment) as worker:
        sources = _read(arguments.files, dict(arguments.dim), arguments.driver)
        try:
            worker.call("load_project", project, timeout=None)
            tally = make_tally(sources, lambda rows: worker.call("check", rows, timeout=None))
        except WorkerError as error:
            raise InputError(f"while the project's operators checked the rows: {error}") from None
        if not tally.variants:
            raise InputError("\n".join(["nothing can be imported, so no matrix is written", *account(tally)]))
        planner = Planner(worker, project)
        targets, others = list(dict.fromkeys(map(str.strip, arguments.target))), dict[str, str]()
        if not targets:
            targets, others = _default_targets(planner, worker, tally)
        _check_plan(planner, text := matrix_text(tally, targets, others), output.name)
    _check_output(output, arguments.force)  # again, since reading a large file takes a while
    write_whole(output, str(output), text)
    by_name = output.resolve().parent == project.matrices.resolve() and output.stem != "all"
    used = dict.fromkeys([*targets, *others.values()])
    closing = [
        f"wrote {output}: {counted(len(tally.variants), 'row')} on {', '.join(used)}",
        f"Run it with: pytest --matrix={shlex.quote(output.stem if by_name else str(output))} --fast",
    ]
    return CommandOutput([*account(tally), "", *map(inert, closing)])


def _check_output(output: Path, force: bool) -> None:
    where = Location(str(output))
    if output.suffix not in SUFFIXES or output.stem.endswith(SHARED) or re.search(r"::|\[", output.stem):
        raise InputError(f"a matrix is called NAME.yaml, with no '{SHARED}', '::' or '[' in NAME", where)
    if os.path.lexists(output) and not force:
        raise InputError("this file exists; choose another name, or replace it with --force", where)
    for twin in filter(os.path.lexists, {output.with_suffix(each) for each in SUFFIXES} - {output}):
        raise InputError(f"{twin.name} is a matrix of the same name; choose another name", where)


def _read(files: Sequence[Path], sizes: Mapping[str, int], driver: str) -> dict[str, Source]:
    sources = {str(path): read_source(path, sizes, driver) for path in dict.fromkeys(files)}
    dimensions = {name for each in sources.values() for name in each.dimensions}
    for name in sizes.keys() - dimensions:
        raise InputError(inert(unknown("dynamic size", name, dimensions)), Location("--dim"))
    return sources


def _default_targets(planner: Planner, worker: Worker, tally: Tally) -> tuple[list[str], dict[str, str]]:
    """Return the matrix's default target, and a target for each operator that has no kernel there."""
    installed = list(filter(planner.host(None).libraries.get, _DEFAULT_TARGETS)) or ["tvm"]
    ops = {each.workload.op for each in tally.variants.values()}
    first: dict[str, str] = {}
    for library, served in zip(installed, worker.call("served", installed, timeout=None), strict=True):
        first |= dict.fromkeys(sorted(ops & served - first.keys()), _DEFAULT_TARGETS[library])
    usual = next(iter(first.values()), _DEFAULT_TARGETS[installed[0]])
    return [usual], {op: target for op, target in first.items() if target != usual}


def _check_plan(planner: Planner, text: str, name: str) -> None:
    """Plan a draft of the matrix, so that one which can't run is never written."""
    with tempfile.TemporaryDirectory() as folder:
        write_whole(draft := Path(folder, name), name, text)
        try:
            plan = planner.plan(Request(Path.cwd(), "--", matrices=(str(draft),)))
        except InputError as error:
            if error.where and error.where.source == planner.project.show(draft):
                raise InputError(f"the matrix wouldn't run, so it isn't written: {error.message}") from None
            raise
    served = {each.case.declared.spelling for each in plan.cases if each.status is not Outcome.UNSUPPORTED}
    for target in sorted({each.case.declared.spelling for each in plan.cases} - served):
        raise InputError(f"{target} has no kernel for any of the rows; choose another", Location("--target"))
