"""`python -m bench`: progress goes to stderr, and each measure's Markdown to stdout as it ends."""

import argparse
import compileall
import platform
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import opmatrix
from bench import everyday, overhead, peers, scaling
from bench.meter import BenchError
from bench.rows import read_rows, sample
from bench.runs import Bench
from opmatrix.machine.detect import detect_hardware
from opmatrix.results.listing import host_line

Measure = Callable[[Bench], Iterator[str]]
"""Adds its runs to the bench's list, and yields sentences about them."""

MEASURES: dict[str, Measure] = {
    "cold": peers.conv2d,
    "warm": peers.conv2d,
    "llm": peers.llm,
    "release": peers.release,
    "fast": scaling.fast,
    "collect": overhead.collect,
    "case": overhead.per_case,
    "parallel": scaling.parallel,
    "plan": scaling.plan,
    "memory": scaling.memory,
    "everyday": everyday.everyday,
}
_PACKAGES = ("opmatrix", "apache-tvm", "numpy", "pytest", "pytest-xdist")


def main(scratch: Path) -> int:
    rows = read_rows()
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure opmatrix's speed.")
    parser.add_argument(
        "--rows", type=int, default=len(rows), metavar="N", help="a sample, for cold and warm"
    )
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="how often the sides take turns")
    parser.add_argument("--only", metavar="NAME,...", help="these measures alone")
    arguments = parser.parse_args()
    if min(arguments.rows, arguments.rounds) < 1:
        parser.error("--rows and --rounds must be at least 1")
    if sys.platform != "linux":
        parser.error("only Linux can count the CPU time of orphans")
    names = arguments.only.split(",") if arguments.only else MEASURES
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; choose from {', '.join(MEASURES)}")

    bench = Bench(scratch, sample(rows, arguments.rows), arguments.rounds)
    print(_machine(), f"Where sides take turns, a figure is the median of its rounds ({bench.rounds}).")
    if len(bench.rows) < len(rows):
        print(f"`cold` and `warm` take {len(bench.rows)} of the {len(rows)} rows, so start-up weighs more.")
    _compile_bytecode(bench)
    return max([_report(bench, measure) for measure in dict.fromkeys(MEASURES[name] for name in names)])


def _machine() -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    host = detect_hardware()
    memory = f"{host.memory_bytes / 2**30:.0f} GiB"
    return f"On {host_line(host)}, {memory}, with Python {platform.python_version()}, {versions}."


def _compile_bytecode(bench: Bench) -> None:
    """This includes an untimed run, since pytest compiles plugins its own way."""
    compileall.compile_dir(Path(opmatrix.__file__).parent, quiet=1)
    project = bench.project("llvm", op="conv2d", workloads=sample(bench.rows, 1))
    bench.matrix("opmatrix, untimed", project, "--matrix=m", passing=1)


def _report(bench: Bench, measure: Measure) -> bool:
    """Print a measure, or as much as it finished, and return whether it failed. The later ones still run."""
    print(f"\n## {', '.join(name for name, it in MEASURES.items() if it is measure)}\n", flush=True)
    sentences: list[str] = []
    try:
        sentences.extend(f"- {each}" for each in measure(bench))
    except BenchError as error:
        print(f"bench: error: {error}", file=sys.stderr)
        sentences.append("This measure failed.")
        return True
    finally:
        print("| run | cases | only compiled | CPU, s | wall, s | largest process, MB |")
        print("|---" * 6 + "|")
        for run in bench.runs:
            cpu, wall, peak = run.usage
            print(f"| {run.name} | {run.cases:,} | {run.compiled} | {cpu:.2f} | {wall:.2f} | {peak:.0f} |")
        print("", *sentences, sep="\n", flush=True)
        bench.runs.clear()
    return False


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="opmatrix-bench-", ignore_cleanup_errors=True) as folder:
            sys.exit(main(Path(folder)))
    except BenchError as error:
        sys.exit(f"bench: error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
