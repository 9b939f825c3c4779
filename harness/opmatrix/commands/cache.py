"""The `opmatrix cache` command, which shows or clears the compile cache."""

import argparse

from opmatrix.base.cache.store import Store
from opmatrix.commands.output import CommandOutput


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove every entry")


def cache(arguments: argparse.Namespace) -> CommandOutput:
    store = Store()
    if arguments.clear:
        store.clear()
    entries = store.entries()
    return CommandOutput(
        [
            f"folder   {store.folder.parent}",
            f"entries  {len(entries):,}",
            f"size     {_size(sum(each.size for each in entries))}",
            f"limit    {_size(store.limit) if store.limit else '0, so it is not used'}",
        ]
    )


def _size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB"
