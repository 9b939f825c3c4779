"""The options and ini settings that opmatrix adds to pytest."""

import argparse
import math
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

RESULTS_OPTION, ATTEMPT_OPTION = "--matrix-results", "--matrix-attempt"
LISTING_OPTIONS = {
    "collectonly": ("--collect-only", "--collectonly", "--co"),
    "setuponly": ("--setup-only", "--setup-plan"),
    "showfixtures": ("--fixtures", "--funcargs"),
    "show_fixtures_per_test": ("--fixtures-per-test",),
    "cacheshow": ("--cache-show",),
    "markers": ("--markers",),
    "help": ("--help", "-h"),
    "version": ("--version", "-V"),
}
"""pytest's options that run no test, by their names in `config.option`."""
RANDOM = "random"
_MOST_THREADS = 1024
_SHORT_MODES = {"--fast": "--matrix-mode=fast", "--full": "--matrix-mode=full"}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("opmatrix", "operator test matrices")

    def add(name: str, metavar: str, help: str, **settings: object) -> None:
        group.addoption(name, dest=f"op{name[2:].replace('-', '_')}", metavar=metavar, help=help, **settings)

    def add_repeating(name: str, metavar: str, help: str) -> None:
        add(name, metavar, f"{help} Repeats.", action="append", default=[])

    add_repeating("--matrix", "NAME", "Run a matrix: a name, a path or 'all'.")
    add(
        "--matrix-mode",
        "fast|full",
        "A covering subset, or every case (the default). --fast and --full are short for these.",
        choices=("fast", "full"),
        default="full",
    )
    add_repeating("--matrix-target", "SPEC", "Run on this target, not the declared ones.")
    add_repeating("--matrix-require", "SPEC", "Fail unless this target really executes.")
    add(
        "--matrix-job", "NAME", "Run the cases and tests that ci/jobs.yaml gives this job. They are required."
    )
    add("--matrix-shard", "K/N", "Run the Kth of N shards, from 1.", type=shard)
    add("--matrix-resolve", "SPEC", "Run the cases given by node id as exactly this resolved target.")
    group.addoption(
        "--matrix-emulate",
        dest="opmatrix_emulate",
        action="store_true",
        help="Run under QEMU what this CPU can't.",
    )
    add(
        "--matrix-emulate-cpu",
        "MODEL",
        "Emulate this CPU model of QEMU's, such as cortex-a53 or max.",
        type=cpu_model,
    )
    add(
        "--matrix-bundle",
        "FILE",
        "Run the kernels that 'opmatrix bundle' has packed.",
        type=file,
        action=_Once,
    )
    add(RESULTS_OPTION, "FILE", "Write each case's result as a line of JSON.", type=file)
    add(
        ATTEMPT_OPTION,
        "N",
        "Which try of this shard it is, from 1 (default $GITHUB_RUN_ATTEMPT, or 1).",
        type=attempt,
    )
    add("--matrix-explore", "N", "Add N workloads for each operator, drawn from the seed.", type=explore)
    add(
        "--matrix-seed",
        "N|random",
        "The seed of the inputs and the explored workloads (default 0).",
        type=seed,
    )
    add(
        "--matrix-threads",
        "N",
        "The threads that each kernel may use (default: its share of the cores).",
        type=threads,
    )
    add(
        "--matrix-timeout",
        "SECONDS",
        "The limit for one case (default 120, more for a large one; none under a wrapper).",
        type=seconds,
    )
    add(
        "--matrix-failures",
        "causes|all",
        "Show one full failure for each likely cause (the default), or all of them.",
        choices=("causes", "all"),
    )
    add(
        "--matrix-conditions",
        "LIST",
        "Launch cases again only under these conditions, such as 'repeat,strided', or 'none'.",
        type=conditions,
    )
    add("--matrix-keep", "DIR", "Keep each case's generated code in DIR/CASE.", type=folder)
    add("--matrix-save", "DIR", "Save each failure's arrays as .npz files in DIR/CASE.", type=folder)
    add(
        "--matrix-wrapper",
        "COMMAND",
        "Run kernels under a command, such as 'gdb --args'.",
        type=command,
        default=(),
    )
    group.addoption(
        "--matrix-audit",
        dest="opmatrix_audit",
        action="store_true",
        help="List the tests whose different targets compiled to the same machine code.",
    )
    add_ini_options(parser)


def add_ini_options(parser: pytest.Parser) -> None:
    parser.addini("opmatrix_matrices", "The folder of the project's matrices.", default="matrices")
    parser.addini("opmatrix_ops", "The folder of the project's operators and kernels.", default="ops")
    parser.addini("opmatrix_jobs", "The file of the project's CI jobs.", default="ci/jobs.yaml")
    parser.addini("opmatrix_durations", "The times that balance shards.", default="ci/durations.json")


def only_lists(config: pytest.Config) -> bool:
    return any(config.getoption(name, False) for name in LISTING_OPTIONS)


def attempt_number(given: int | str | None) -> int:
    """Which try of its shard a run is: the one that `--matrix-attempt` gives, or else GitHub's, or else 1."""
    try:
        return attempt(str(given or os.environ.get("GITHUB_RUN_ATTEMPT")))
    except argparse.ArgumentTypeError:
        return 1


def translate_short_modes(parser: pytest.Parser, args: list[str]) -> None:
    """Rewrites `--fast` and `--full` as `--matrix-mode`. Registering them would clash with a conftest's."""
    end = args.index("--") if "--" in args else len(args)
    if not _SHORT_MODES.keys() & args[:end]:
        return
    _, unknown = parser.parse_known_and_unknown_args(args)
    translated = []
    for word in args[:end]:
        if word in _SHORT_MODES:
            translated.append(_SHORT_MODES[word])
        if word not in _SHORT_MODES or word not in unknown:
            translated.append(word)
    args[:end] = translated


class _Once(argparse.Action):
    """Refuses a second, different bundle, which would otherwise replace the first in silence."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        if getattr(namespace, self.dest, None) not in {None, value}:
            raise argparse.ArgumentError(self, "a run takes one bundle; pack the matrices together")
        setattr(namespace, self.dest, value)


def cpu_model(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("expected a CPU model, such as cortex-a53 or max")
    return text.strip()


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected K/N with K from 1 to N, such as 1/4, not {text!r}")
    return int(match[1]), int(match[2])


def attempt(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}", text.strip()):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)


def threads(text: str) -> int:
    if not (re.fullmatch(r"0*[1-9]\d{0,3}", text.strip()) and int(text) <= _MOST_THREADS):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {_MOST_THREADS}, not {text!r}")
    return int(text)


def explore(text: str) -> int:
    from opmatrix.planning.request import MOST_EXPLORED  # here, since every pytest run imports this file

    if not (re.fullmatch(r"0*\d{1,9}", text.strip()) and int(text) <= MOST_EXPLORED):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {MOST_EXPLORED}, not {text!r}")
    return int(text)


def seed(text: str) -> int | str:
    try:
        return RANDOM if text.strip().lower() == RANDOM else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a whole number or {RANDOM}, not {text!r}") from None


def pick_seed(given: int | str | None) -> int:
    """Returns the number that a seed option stands for. Each call picks another for `random`."""
    return int.from_bytes(os.urandom(4)) if given == RANDOM else int(given or 0)


def conditions(text: str) -> frozenset[str]:
    from opmatrix.base.checks import CONDITION_CHECKS  # here, since most runs of pytest don't need it

    words = frozenset(text.lower().replace(",", " ").split())
    if words != {"none"} and not (words and words <= CONDITION_CHECKS):
        names = ", ".join(sorted(CONDITION_CHECKS))
        raise argparse.ArgumentTypeError(f"expected 'none', or some of {names}, not {text!r}")
    return words


def seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")


def file(text: str) -> Path:
    if (path := Path(text).absolute()).is_dir():
        raise argparse.ArgumentTypeError(f"expected a file, not the folder {text!r}")
    return path


def folder(text: str) -> Path:
    path = Path(text).absolute()
    if not next(each for each in (path, *path.parents) if each.exists()).is_dir():
        raise argparse.ArgumentTypeError(f"{text} can't be a folder: a file is in the way")
    return path


def command(text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"can't read {text!r}: {error}") from None
    if not words or not shutil.which(words[0]):
        raise argparse.ArgumentTypeError(f"no such command: {words[0] if words else text!r}")
    return tuple(words)
