"""The `opmatrix report` command, which merges results files and writes their summaries."""

import argparse
from pathlib import Path

from opmatrix.base.errors import InputError
from opmatrix.base.stored import write_whole
from opmatrix.commands.output import CommandOutput, inert
from opmatrix.planning.durations import update_durations
from opmatrix.results.changes import compare
from opmatrix.results.gather import gather, measured_times, result_files
from opmatrix.results.merge import merge
from opmatrix.results.merged_text import merged_markdown, merged_text
from opmatrix.results.support.document import support_markdown


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="results files, or folders of them"
    )
    parser.add_argument(
        "--job",
        metavar="NAME",
        action="append",
        default=[],
        help="fail unless this job is there, whole; repeats",
    )
    parser.add_argument(
        "--base",
        metavar="FILE",
        action="extend",
        nargs="+",
        type=Path,
        help="an earlier run's, to compare with",
    )
    for name, summary in (
        ("--html", "write one self-contained page"),
        ("--markdown", "write a summary for GitHub's job page"),
        ("--support", "write a Markdown table of operators by dtype and target, to publish"),
        ("--durations", "write or update the durations that balance shards"),
    ):
        parser.add_argument(name, metavar="OUT", type=Path, help=summary)


def report(arguments: argparse.Namespace) -> CommandOutput:
    _refuse_overwriting(arguments)
    merged = merge(*gather(arguments.files), arguments.job)
    changes = None
    if arguments.base:
        if not (base := merge(*gather(arguments.base)).runs):
            raise InputError("--base has no results")
        changes = compare(base, merged.runs)
    if path := arguments.html:
        from opmatrix.results.page.render import merged_page  # Jinja2 would slow every other command

        write_whole(path, str(path), merged_page(merged, changes))
    if path := arguments.markdown:
        write_whole(path, str(path), merged_markdown(merged, changes))
    if path := arguments.support:
        write_whole(path, str(path), support_markdown(merged))
    if path := arguments.durations:
        update_durations(path, str(path), measured_times(merged))
    return CommandOutput(list(map(inert, merged_text(merged, changes))), list(map(inert, merged.problems)))


def _refuse_overwriting(arguments: argparse.Namespace) -> None:
    """Refuse an output path that is a results file, as the first match of `--html *.jsonl` would be."""
    taken = {path.resolve() for path in result_files([*arguments.files, *(arguments.base or ())])}
    for path in filter(None, (arguments.html, arguments.markdown, arguments.support, arguments.durations)):
        if path.resolve() in taken or path.suffix == ".jsonl":
            raise InputError(
                f"{path} is a results file or another output; give each output a file of its own"
            )
        taken.add(path.resolve())
