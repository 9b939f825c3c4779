"""The `opmatrix list` command, which shows the matrices, operators and targets that exist."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from opmatrix.base.errors import InputError, unknown
from opmatrix.commands.arguments import add_host
from opmatrix.commands.output import CommandOutput, as_json, inert
from opmatrix.commands.overview.text import overview_text
from opmatrix.planning.client import open_planner
from opmatrix.planning.overview import (
    Availability,
    ListedMatrix,
    ListedOperator,
    ListedTarget,
    Overview,
    Provider,
    Section,
)
from opmatrix.planning.request import Request
from opmatrix.plugin.rootdir import find_project

_VERSION = 1
_SINGULAR = {Section.MATRICES: "matrix", Section.OPERATORS: "operator", Section.TARGETS: "target"}
_SECTIONS = {word: section for section in Section for word in (section, _SINGULAR[section])}
_Listed = TypeVar("_Listed", ListedMatrix, ListedOperator, ListedTarget)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        metavar="WHAT",
        nargs="*",
        help="'matrices', 'operators' or 'targets', or the names of some to show in detail, or both",
    )
    parser.add_argument("--own", action="store_true", help="only what the project defines or has kernels for")
    add_host(parser)
    parser.add_argument("--json", action="store_true", help="print every detail as JSON")


def list_(arguments: argparse.Namespace) -> CommandOutput:
    words = [" ".join(each.split()) for each in arguments.words]
    sections = list(dict.fromkeys(_SECTIONS[it] for it in words if it in _SECTIONS)) or list(Section)
    names = [each for each in words if each not in _SECTIONS]
    request = Request(Path.cwd(), "--matrix-", profile=arguments.host)
    unloaded: dict[str, InputError] = {}
    with open_planner(find_project(), unloaded=unloaded) as planner:
        found = planner.overview(request, sections, names)
    problems = [*map(str, unloaded.values()), *found.problems]
    _refuse_unknown(names, found, sections, problems)
    shown = Overview(
        _narrowed(found.matrices, names, arguments.own),
        _narrowed(found.operators, names, arguments.own),
        _narrowed(found.targets, names, arguments.own),
        (),
    )
    problems += [each.error for each in shown.matrices if each.error]
    if not problems:  # a broken matrix or kernel file would be the cause of these
        problems += [each.reason for each in shown.targets if each.status is Availability.BROKEN]
    problems = list(dict.fromkeys(problems))
    if arguments.json:
        lists = {section.value: list(map(asdict, getattr(shown, section))) for section in sections}
        lines = as_json({"version": _VERSION, **lists, "problems": problems})
    else:
        lines = list(map(inert, overview_text(shown, sections, named=bool(names))))
    return CommandOutput(lines, list(map(inert, problems)))


def _narrowed(entries: Iterable[_Listed], names: Sequence[str], own: bool) -> tuple[_Listed, ...]:
    """Keeps the entries that were asked for, and puts the project's own first."""
    kept = (
        each
        for each in entries
        if not names or each.name in names
        if not own or each.provider is not Provider.BUNDLED or bool(vars(each).get("own_kernels"))
    )
    return tuple(sorted(kept, key=lambda each: list(Provider).index(each.provider)))


def _refuse_unknown(
    names: Sequence[str], found: Overview, sections: Sequence[Section], problems: Sequence[str]
) -> None:
    valid = [each.name for section in sections for each in getattr(found, section)]
    what, more = (_SINGULAR[sections[0]], []) if len(sections) == 1 else ("name", list(map(str, Section)))
    for name in (each for each in names if each not in valid):
        cause = f". It may be missing because of {problems[0]}" if problems else ""
        raise InputError(unknown(what, name, [*valid, *more]) + cause)
