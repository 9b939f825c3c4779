"""Which cases a pytest command line asks for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

_MATRIX_ARGUMENT = re.compile(r"(?P<file>[^:]*?\.ya?ml)(::.*)?")


@dataclass(frozen=True)
class Selection:
    matrices: tuple[str, ...]
    ids: tuple[str, ...]
    targets: tuple[str, ...]
    mode: str
    seed: int
    resolve: str | None
    emulate: bool = False
    emulated_cpu: str = ""
    bundle: str = ""
    job: str | None = None
    shard: tuple[int, int] | None = None
    remembered: bool = False
    """It is an earlier run's, brought back by a bare `--lf`."""


def _matrix_arguments(config: pytest.Config) -> list[str]:
    """The arguments such as `matrices/conv2d.yaml::CASE`, whether or not that file exists.

    YAML anywhere else may be another plugin's.
    """

    def is_matrix(file: Path) -> bool:
        folders = [
            (config.rootpath / name).resolve() for name in ("matrices", config.getini("opmatrix_matrices"))
        ]
        return (
            file.parent == Path("matrices")
            or (config.invocation_params.dir / file).parent.resolve() in folders
        )

    named = config.option.opmatrix or config.option.opmatrix_bundle or config.option.opmatrix_job is not None
    if named and config.args_source is not pytest.Config.ArgsSource.ARGS:
        return []  # `testpaths` is for a run that names nothing
    matches = filter(None, map(_MATRIX_ARGUMENT.fullmatch, config.args))
    in_folders = [each for word in config.args for each in _matrices_in(config, word)]
    return [*(match[0] for match in matches if is_matrix(Path(match["file"]))), *in_folders]


def _matrices_in(config: pytest.Config, word: str) -> list[str]:
    """An argument that is the project's folder of matrices, or a folder in it, stands for all their files.

    A subfolder with Python files is taken for tests, whose YAML is their own.
    """
    cwd, given = config.invocation_params.dir, Path(os.path.realpath(config.invocation_params.dir / word))
    top = (config.rootpath / config.getini("opmatrix_matrices")).resolve()
    if config.args_source is pytest.Config.ArgsSource.INVOCATION_DIR or not given.is_relative_to(top):
        return []
    if not os.path.isdir(given):  # noqa: PTH112 - Path's raises for a long name
        return []
    ignored = [(cwd / each).resolve() for each in config.getoption("ignore", None) or ()]
    return [
        os.path.relpath(each, cwd)
        for each in sorted([*given.rglob("*.yaml"), *given.rglob("*.yml")])
        if not any(part.startswith(".") for part in each.relative_to(top).parts)
        if not any(map(each.is_relative_to, ignored))
        if not any(any(it.glob("*.py")) for it in each.parents if top in it.parents)
    ]


def other_arguments(config: pytest.Config, selection: Selection) -> list[str]:
    """The arguments that are left for pytest to collect. A folder of matrices may hold Python tests too."""
    cwd = config.invocation_params.dir
    return [
        word
        for word in config.args
        if word not in selection.ids
        if not _matrices_in(config, word) or any(it.stem != "__init__" for it in (cwd / word).rglob("*.py"))
    ]


def read_selection(config: pytest.Config) -> Selection | None:
    """`None` unless the command line names a matrix, a job, a bundle or a case."""
    option = config.option
    selection = Selection(
        matrices=tuple(option.opmatrix),
        ids=tuple(_matrix_arguments(config)),
        targets=tuple(option.opmatrix_target),
        mode=option.opmatrix_mode,
        seed=option.opmatrix_seed or 0,
        resolve=option.opmatrix_resolve,
        emulate=option.opmatrix_emulate,
        emulated_cpu=option.opmatrix_emulate_cpu or "",
        bundle=str(option.opmatrix_bundle or ""),
        job=option.opmatrix_job,
        shard=option.opmatrix_shard,
    )
    if selection.bundle and selection.job is not None:
        raise pytest.UsageError("a bundle holds its own cases; drop --matrix-job")
    if selection.bundle and selection.resolve is not None:
        raise pytest.UsageError("a bundle's targets are resolved already; drop --matrix-resolve")
    if selection.resolve is not None and not (selection.ids and all("::" in each for each in selection.ids)):
        raise pytest.UsageError(
            "--matrix-resolve goes with node ids; for a whole matrix, use --matrix-target"
        )
    if selection.matrices or selection.ids or selection.bundle or selection.job is not None:
        return selection
    return None
