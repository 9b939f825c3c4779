"""What each subcommand does."""

import argparse
import os
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.commands import starter
from opmatrix.commands.arguments import request_of
from opmatrix.commands.doctor.examine import examine
from opmatrix.commands.doctor.text import checkup_json, checkup_text
from opmatrix.commands.interrupts import Interrupts
from opmatrix.commands.output import Result, as_json
from opmatrix.commands.pack import pack
from opmatrix.commands.shrink.case import Shrinker, Unshrinkable
from opmatrix.commands.shrink.text import shrunk_text
from opmatrix.commands.status import StatusLine
from opmatrix.planning.client import make_plan, open_planner
from opmatrix.planning.plan import Mode, Shard
from opmatrix.plugin.rootdir import find_project, project_to_start, rootdir_of
from opmatrix.results import listing
from opmatrix.results.account import foreseen_shortfalls
from opmatrix.results.summary import counted
from opmatrix.running.runner import Runner, Settings, Unjudged


def host(arguments: argparse.Namespace) -> Result:
    project = find_project()
    try:
        with open_planner(project) as planner:
            found = planner.host(arguments.host)
    except InputError as error:  # a fault in the project's files must not hide the machine
        with open_planner(project, with_ops=False) as planner:
            found = planner.host(arguments.host)
        print(f"opmatrix: warning: the project's own backends weren't asked: {error}", file=sys.stderr)
    return Result(as_json(listing.host_json(found)) if arguments.json else listing.host_text(found))


def plan(arguments: argparse.Namespace) -> Result:
    if not arguments.matrix and arguments.job is None:
        raise InputError("give --matrix or --job")
    request = replace(
        request_of(arguments),
        mode=Mode(arguments.mode),
        required=tuple(arguments.require),
        profile=arguments.host,
        job=arguments.job,
        on_job_host=arguments.host is None,
        shard=arguments.shard and Shard(*arguments.shard),
    )
    made = make_plan(find_project(), request)
    lines = listing.plan_json_lines(made) if arguments.json else listing.plan_text(made, arguments.verbose)
    mistakes = dict.fromkeys(each.resolved.mistake for each in made.cases if each.status.active)
    return Result(lines, [*filter(None, mistakes), *foreseen_shortfalls(made)])


def bundle(arguments: argparse.Namespace) -> Result:
    project, path = find_project(), arguments.output
    request = replace(request_of(arguments), mode=Mode(arguments.mode), profile=arguments.host, packing=True)
    with StatusLine("planning") as status:
        made = make_plan(project, request)
        runner = Runner(project, Settings(timeout=arguments.timeout))
        with closing(runner.pool):
            progress = partial(status.count, "packing", "{} of {} cases", "writing the bundle")
            packing = pack(made, project, runner, path, progress)
    lines = [f"{target}: packed {counted(count, 'case')}" for target, count in packing.packed.items()]
    lines += [
        f"{target}: left out {counted(count, 'case')}: {why}"
        for (target, why), count in packing.left_out.items()
    ]
    if packing.failures:
        return Result(lines, [*packing.failures, f"{path} wasn't written"])
    return Result([*lines, "", f"wrote {path} ({path.stat().st_size / 1e6:.3g} MB)"])


def doctor(arguments: argparse.Namespace) -> Result:
    project = find_project()
    settings = Settings(timeout=arguments.timeout, wrapper=arguments.wrapper, cached=False)
    checkup = examine(project, request_of(arguments), settings)
    return Result(
        as_json(checkup_json(checkup)) if arguments.json else checkup_text(checkup), checkup.problems
    )


def schema(arguments: argparse.Namespace) -> Result:
    with open_planner(find_project()) as planner:
        return Result(as_json(planner.schema()))


def shrink(arguments: argparse.Namespace) -> Result:
    with Interrupts() as interrupts:
        return _shrink(arguments, interrupts)


def _shrink(arguments: argparse.Namespace, interrupts: Interrupts) -> Result:
    if not arguments.node_id.partition("::")[2]:
        raise InputError("expected a node id: matrices/NAME.yaml::CASE", Location(arguments.node_id))
    project = find_project(arguments.locating)
    request = replace(request_of(arguments), ids=(arguments.node_id,), resolve=arguments.resolve)
    with StatusLine("planning") as status, open_planner(project) as planner:
        plan = planner.plan(request)
        planned = next(each for each in plan.cases if arguments.node_id.endswith(f"::{each.case.name}"))
        if (
            planned.status not in {Outcome.RUN, Outcome.EMULATE, Outcome.DUPLICATE}
            or planned.resolved.compile_only
        ):
            return Result(problems=[f"the case is {planned.status}: {planned.reason}"])
        threads = arguments.threads or plan.host.cores
        settings = Settings(
            arguments.seed,
            arguments.timeout,
            threads,
            save=arguments.save,
            exact_threads=bool(arguments.threads),
        )
        runner = Runner(project, settings)
        with closing(runner.pool):

            def progress(phase: str, detail: str) -> None:
                if interrupts.received:  # its exception was dropped
                    raise KeyboardInterrupt
                status.show(phase, detail)

            shrinker = Shrinker(planner, runner, planned)
            status.show("running the case")
            try:
                fault = shrinker.first_finding(arguments.check and Check(arguments.check))
                shrunk = shrinker.shrink(fault, progress)
            except (Unjudged, Unshrinkable) as error:
                return Result(problems=[str(error)])
    lines = shrunk_text(shrunk, arguments.seed)
    if shrunk.interrupted:
        print(*lines, sep="\n", flush=True)
        raise KeyboardInterrupt
    return Result(lines)


def init(arguments: argparse.Namespace) -> Result:
    folder = Path(os.path.normpath(arguments.folder))
    # A pytest.ini of its own would cut the folder's tests off from the settings and conftests above it.
    occupied = starter.may_hold_tests(folder)
    root = rootdir_of(folder) if occupied else folder
    project, has_ini = project_to_start(root)
    paths = starter.start_project(project, has_ini, run_by_default=not occupied)
    lines = [f"wrote {project.show(path)}" for path in paths]
    if root != folder.resolve() and root != folder:
        lines.insert(0, f"{folder} is part of the pytest project in {root}, so the example goes there.")
    there = "" if folder == Path.cwd() else f" in {folder}"
    return Result([*lines, "", f"Run it{there} with: pytest --matrix={starter.MATRIX}"])
