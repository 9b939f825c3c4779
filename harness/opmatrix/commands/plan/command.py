"""The `opmatrix plan` command, which shows what would run and why the rest would not."""

import argparse
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.commands.arguments import add_emulation, add_selection, exploring_request, warn_of_unexplored
from opmatrix.commands.output import CommandOutput
from opmatrix.commands.plan.text import PlanView, plan_json_lines, plan_text
from opmatrix.matrix.files import SUFFIXES
from opmatrix.planning.client import make_plan, open_planner
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.durations import read_durations
from opmatrix.planning.estimate import estimate
from opmatrix.planning.plan import Mode, Plan, Shard
from opmatrix.planning.request import Request
from opmatrix.plugin.keywords import matching
from opmatrix.plugin.options import shard
from opmatrix.plugin.rootdir import find_project
from opmatrix.plugin.selection import matrices_under
from opmatrix.results.account import foreseen_shortfalls


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ids",
        metavar="NODE_ID",
        nargs="*",
        help="matrices/NAME.yaml::CASE, or a matrix's file, as for pytest",
    )
    parser.add_argument("-k", dest="keyword", metavar="EXPRESSION", default="", help="as for pytest")
    add_selection(parser, needs_matrix=False)
    add_emulation(parser)
    parser.add_argument(
        "--job", "--matrix-job", metavar="NAME", help="the cases of this CI job, on the host that it promises"
    )
    parser.add_argument(
        "--shard", "--matrix-shard", metavar="K/N", type=shard, help="the Kth of N shards, from 1"
    )
    parser.add_argument(
        "--require",
        "--matrix-require",
        metavar="SPEC",
        action="append",
        default=[],
        help="exit 1 unless this target would execute; repeats",
    )
    parser.add_argument(
        "-v",
        "--verbose",
        action="count",
        default=0,
        help="list every case; twice, also those that are left out, and each one's reason",
    )
    parser.add_argument("--json", action="store_true", help="print every case as JSON")


def plan(arguments: argparse.Namespace) -> CommandOutput:
    if not (arguments.matrix or arguments.ids) and arguments.job is None:
        raise InputError("give --matrix, --job or a node id; 'opmatrix list' shows the matrices")
    project, keyword = find_project(), arguments.keyword.strip()
    ids = tuple(each for word in arguments.ids for each in _node_ids(word, project))
    named = any(each.partition("::")[2] for each in ids)
    request = replace(
        exploring_request(arguments),
        ids=ids,
        mode=Mode(arguments.mode),
        required=tuple(arguments.require),
        profile=arguments.host,
        job=arguments.job,
        on_job_host=arguments.host is None,
        shard=arguments.shard and Shard(*arguments.shard),
        count_beyond=True,
        explain=bool(named or keyword) or arguments.verbose > 1,
    )
    made, unnamed = _plans(project, request) if named else (make_plan(project, request), None)
    warn_of_unexplored(made)
    made = _filtered(made, keyword) if keyword else made
    durations = _durations(project, made.job, narrowed=bool(named or keyword))
    view = PlanView(made, request.explain, unnamed, estimate(made, durations), project.durations_file)
    lines = plan_json_lines(view) if arguments.json else plan_text(view, bool(arguments.verbose))
    mistakes = dict.fromkeys(each.resolved.mistake for each in made.cases if each.status.active)
    return CommandOutput(lines, [*filter(None, mistakes), *foreseen_shortfalls(made)])


def _node_ids(word: str, project: Project) -> list[str]:
    """Returns the argument, or the matrices under it if it is the project's folder of matrices."""
    if Path(word.partition("::")[0]).suffix in SUFFIXES:
        return [word]
    if found := matrices_under(word, Path.cwd(), project.matrices):
        return found
    hint = "for a matrix's name use --matrix, and for a part of an id use -k"
    raise InputError(f"expected a node id, matrices/NAME.yaml::CASE; {hint}", Location(word))


def _plans(project: Project, request: Request) -> tuple[Plan, Plan | None]:
    """Plans the named cases, and also their whole matrices, where a case may fare otherwise."""
    files = tuple(dict.fromkeys(each.partition("::")[0] for each in request.ids))
    with open_planner(project) as planner:
        named = planner.plan(request)
        with suppress(InputError):  # as when the job has nothing at all, which the named plan explains
            return named, planner.plan(replace(request, ids=() if request.job else files, required=()))
    return named, None


def _filtered(plan: Plan, keyword: str) -> Plan:
    """Applies `-k` as a run does, which finds the duplicates only among the cases that are left."""
    ids = {each.id for each in matching(plan.with_omitted, keyword)}
    if not ids:
        raise InputError(f"-k {keyword!r} matches no case; -v lists the ids")
    omitted = tuple(each for each in plan.omitted if each.id in ids)
    return replace(
        plan,
        cases=tuple(dedupe([each for each in plan.cases if each.id in ids])),
        omitted=omitted,
        excluded=Counter(each.exclusion for each in omitted if each.exclusion),
        elsewhere={name: place for name, place in plan.elsewhere.items() if name in ids},
    )


def _durations(project: Project, job: str, narrowed: bool) -> dict[str, int]:
    """Reads the job's times. A duplicate has the time 0, but a `narrowed` run may execute it."""
    try:
        times = read_durations(project.root / project.durations_file, project.durations_file).get(job, {})
    except InputError as error:
        print(f"opmatrix: warning: the estimate ignores {error}", file=sys.stderr)
        return {}
    return {name: time for name, time in times.items() if time or not narrowed}
