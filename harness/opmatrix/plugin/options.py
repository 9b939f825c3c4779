"""pytest's command line: our options, and the arguments that name matrices."""

import argparse
import math
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from opmatrix.project import Project

_SHORT_MODES = {"--fast": "--matrix-mode=fast", "--full": "--matrix-mode=full"}
_MATRIX_ARGUMENT = re.compile(r"(?P<file>[^:]*?\.ya?ml)(::.*)?")
_LAST_RUNS = "opmatrix/selections"


@dataclass(frozen=True)
class Selection:
    """Which cases a run is about, and with which inputs."""

    matrices: tuple[str, ...]
    ids: tuple[str, ...]
    targets: tuple[str, ...]
    mode: str
    seed: int
    resolve: str | None
    remembered: bool = False
    """It is an earlier run's, brought back by a bare `--lf`."""


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("opmatrix", "operator test matrices")

    def add(name: str, metavar: str, help: str, **settings: object) -> None:
        group.addoption(name, dest=f"op{name[2:].replace('-', '_')}", metavar=metavar, help=help, **settings)

    add("--matrix", "NAME", "Run a matrix: a name, a path or 'all'. Repeats.", action="append", default=[])
    add(
        "--matrix-mode",
        "fast|full",
        "A covering subset, or every case (the default). --fast and --full are short for these.",
        choices=("fast", "full"),
        default="full",
    )
    add(
        "--matrix-target",
        "SPEC",
        "Run on this target, not the declared ones. Repeats.",
        action="append",
        default=[],
    )
    add(
        "--matrix-require",
        "SPEC",
        "Fail unless this target really executes. Repeats.",
        action="append",
        default=[],
    )
    add("--matrix-resolve", "SPEC", "Run the cases given by node id as exactly this resolved target.")
    add("--matrix-seed", "N", "The seed of the inputs (default 0).", type=int, default=0)
    add(
        "--matrix-timeout",
        "SECONDS",
        "The limit for one case (default 120; none under a wrapper).",
        type=_seconds,
    )
    add("--matrix-keep", "DIR", "Keep each TVM case's TIR, LLVM IR and assembly in DIR/CASE.")
    add(
        "--matrix-wrapper",
        "COMMAND",
        "Run kernels under a command, such as 'gdb --args'.",
        type=_command,
        default=(),
    )
    add_ini_options(parser)


def add_ini_options(parser: pytest.Parser) -> None:
    parser.addini("opmatrix_matrices", "The folder of the project's matrices.", default="matrices")
    parser.addini("opmatrix_ops", "The folder of the project's operators and kernels.", default="ops")


def read_project(config: pytest.Config) -> Project:
    def folder(option: str, default: str) -> Path:
        path = Path(os.path.normpath(config.rootpath / config.getini(option)))
        if config.getini(option) != default and not path.is_dir():
            raise pytest.UsageError(f"{config.inipath or '-o'}: {option}: no folder at {path}")
        return path

    matrices, ops = folder("opmatrix_matrices", "matrices"), folder("opmatrix_ops", "ops")
    return Project(config.rootpath, matrices, ops, tuple(sys.path))


def translate_short_modes(parser: pytest.Parser, args: list[str]) -> None:
    """`--fast` and `--full` are never registered: that would break each conftest that has its own."""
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


def matrix_arguments(config: pytest.Config) -> list[str]:
    """The arguments such as `matrices/conv2d.yaml::CASE`, whether or not that file exists."""
    folder = config.rootpath / config.getini("opmatrix_matrices")

    def is_matrix(file: Path) -> bool:
        return (
            file.parent.name == "matrices"
            or (config.invocation_params.dir / file).parent.resolve() == folder.resolve()
        )

    return [
        word
        for word in config.args
        if (match := _MATRIX_ARGUMENT.fullmatch(word)) and is_matrix(Path(match["file"]))
    ]


def sizes_workers(config: pytest.Config) -> bool:
    chosen = config.option.opmatrix or matrix_arguments(config)
    return bool(chosen) and "PYTEST_XDIST_AUTO_NUM_WORKERS" not in os.environ


def read_selection(config: pytest.Config) -> Selection | None:
    """`None` unless this is a matrix run."""
    option = config.option
    if option.help:
        return None
    selection = Selection(
        matrices=tuple(option.opmatrix),
        ids=tuple(matrix_arguments(config)),
        targets=tuple(option.opmatrix_target),
        mode=option.opmatrix_mode,
        seed=option.opmatrix_seed,
        resolve=option.opmatrix_resolve,
    )
    if selection.resolve is not None and not (selection.ids and all("::" in each for each in selection.ids)):
        raise pytest.UsageError(
            "--matrix-resolve goes with node ids; to run a matrix on a target, use --matrix-target"
        )
    if selection.matrices or selection.ids:
        return selection
    if selection.targets or option.opmatrix_require:
        raise pytest.UsageError("--matrix-target and --matrix-require need a matrix; add --matrix=NAME")
    return _recall(config)


def remember(config: pytest.Config, selection: Selection) -> None:
    """Keep the selection of a run in which a case failed, for a bare `--lf`."""
    if hasattr(config, "cache"):
        config.cache.set(_LAST_RUNS, vars(selection))


def _recall(config: pytest.Config) -> Selection | None:
    if not (config.getoption("lf", False) and config.args_source is not pytest.Config.ArgsSource.ARGS):
        return None
    failed = config.cache.get("cache/lastfailed", {})
    stored = config.cache.get(_LAST_RUNS, None)
    if not stored or not any(re.match(r"matrices/[^/]+\.yaml::", each) for each in failed):
        return None
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    earlier = Selection(**fields)
    return replace(earlier, seed=config.option.opmatrix_seed or earlier.seed, remembered=True)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")


def _command(text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"can't read {text!r}: {error}") from None
    if not words or not shutil.which(words[0]):
        raise argparse.ArgumentTypeError(f"no such command: {words[0] if words else text!r}")
    return tuple(words)
