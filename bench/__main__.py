"""`python -m bench`: progress goes to stderr, and Markdown to stdout."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench import overhead, planning
from bench.conv2d import Conv2d
from bench.meter import BenchError
from bench.rows import Row, read_rows, sample
from bench.runs import Bench
from bench.tables import Score, machine, runs_table, scores_table


def measures(bench: Bench, rows: Sequence[Row]) -> dict[str, Callable[[], Iterator[Score]]]:
    conv2d = Conv2d(bench, rows)
    return {
        "cold": conv2d.cold,
        "warm": conv2d.warm,
        "fast": conv2d.fast,
        "collect": partial(overhead.collect, bench),
        "case": partial(overhead.per_case, bench),
        "parallel": conv2d.parallel,
        "plan": partial(planning.scaling, bench),
        "memory": conv2d.memory,
    }


def main(bench: Bench) -> None:
    rows = read_rows()
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure opmatrix's speed.")
    parser.add_argument(
        "--rows", type=int, default=len(rows), metavar="N", help="a sample, for cold and warm"
    )
    parser.add_argument("--only", metavar="NAME,...", help="these measures alone")
    arguments = parser.parse_args()
    if arguments.rows < 1:
        parser.error("--rows must be at least 1")
    if sys.platform != "linux":
        parser.error("only Linux can count the CPU time of orphans")
    known = measures(bench, chosen := sample(rows, arguments.rows))
    names = list(dict.fromkeys(arguments.only.split(",") if arguments.only else known))
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(known)}")
    if len(chosen) < len(rows) and {"cold", "warm"} & set(names):
        bench.notes.append(
            f"This is a sample of {len(chosen)} of the {len(rows)} rows, so start-up weighs more than in all."
        )
    bench.notes.append(machine())
    bench.compile_bytecode(min(rows, key=lambda row: row["size"]))
    scores: list[Score] = []
    try:
        for number, name in enumerate(names, 1):
            print(f"{name} ({number} of {len(names)})", file=sys.stderr)
            scores += known[name]()
    finally:  # a late failure doesn't cost the measures before it
        if scores:
            print("", runs_table(bench.runs), scores_table(scores), *bench.notes, sep="\n\n")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="opmatrix-bench-", ignore_cleanup_errors=True) as scratch:
            main(Bench(Path(scratch)))
    except BenchError as error:
        sys.exit(f"bench: error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
