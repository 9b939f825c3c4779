"""Reads which cases and targets a pytest command line asks for."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from opmatrix.base.project import SHARED
from opmatrix.plugin.options import RANDOM, pick_seed

if TYPE_CHECKING:
    from opmatrix.planning.request import Request

_MATRIX_ARGUMENT = re.compile(r"(?P<file>[^:]*?\.ya?ml)(::.*)?")


def _matrix_arguments(config: pytest.Config) -> list[str]:
    """Returns the arguments such as `matrices/conv2d.yaml::CASE`, whether or not that file exists.

    A YAML file outside the folder of matrices is left alone, since another plugin may collect it.
    """

    def is_matrix(file: Path) -> bool:
        folders = [
            (config.rootpath / name).resolve() for name in ("matrices", config.getini("opmatrix_matrices"))
        ]
        return (
            file.parent == Path("matrices")
            or (config.invocation_params.dir / file).parent.resolve() in folders
        )

    if _has_case_option(config) and config.args_source is not pytest.Config.ArgsSource.ARGS:
        return []  # `testpaths` is for a run that names nothing
    matches = filter(None, map(_MATRIX_ARGUMENT.fullmatch, config.args))
    in_folders = [each for word in config.args for each in _matrices_in(config, word)]
    return [*(match[0] for match in matches if is_matrix(Path(match["file"]))), *in_folders]


def _matrices_in(config: pytest.Config, word: str) -> list[str]:
    if config.args_source is pytest.Config.ArgsSource.INVOCATION_DIR:
        return []
    top, ignored = config.rootpath / config.getini("opmatrix_matrices"), config.getoption("ignore", None)
    return matrices_under(word, config.invocation_params.dir, top, ignored or ())


def matrices_under(word: str, cwd: Path, matrices: Path, ignore: Iterable[str] = ()) -> list[str]:
    """Returns the matrices under an argument that is the project's folder of `matrices`, or a folder in it.

    A subfolder with Python files is taken to hold tests, and its YAML files to be their data.
    """
    given, top = Path(os.path.realpath(cwd / word)), matrices.resolve()
    if not (given.is_relative_to(top) and os.path.isdir(given)):  # noqa: PTH112 - Path's raises for a long name
        return []
    ignored = [(cwd / each).resolve() for each in ignore]
    return [
        os.path.relpath(each, cwd)
        for each in sorted([*given.rglob("*.yaml"), *given.rglob("*.yml")])
        if not any(part.startswith(".") for part in each.relative_to(top).parts)
        if not each.stem.endswith(SHARED)
        if not any(map(each.is_relative_to, ignored))
        if not any(any(it.glob("*.py")) for it in each.parents if top in it.parents)
    ]


def other_arguments(config: pytest.Config, request: "Request") -> list[str]:
    """Returns the arguments that pytest should collect. A folder of matrices may hold Python tests too."""
    cwd = config.invocation_params.dir
    return [
        word
        for word in config.args
        if word not in request.ids
        if not _matrices_in(config, word) or any(it.stem != "__init__" for it in (cwd / word).rglob("*.py"))
    ]


def request_for_cases(config: pytest.Config) -> "Request | None":
    """Returns the request if the command line names a matrix, a job, a bundle or a case, or else `None`."""
    option, ids = config.option, tuple(_matrix_arguments(config))
    if option.opmatrix_bundle and option.opmatrix_job is not None:
        raise pytest.UsageError("a bundle holds its own cases; drop --matrix-job")
    if option.opmatrix_bundle and option.opmatrix_resolve is not None:
        raise pytest.UsageError("a bundle's targets are resolved already; drop --matrix-resolve")
    if option.opmatrix_bundle and option.opmatrix_explore:
        raise pytest.UsageError("a bundle holds its own cases; give --explore to 'opmatrix bundle' instead")
    if (
        option.opmatrix_explore
        and option.opmatrix_seed == RANDOM
        and (option.opmatrix_shard or (1, 1))[1] > 1
    ):
        raise pytest.UsageError(
            "with --matrix-seed=random, each shard would explore other workloads; "
            "give all shards one number, such as the build's"
        )
    if option.opmatrix_resolve is not None and not (ids and all("::" in each for each in ids)):
        raise pytest.UsageError(
            "--matrix-resolve goes with node ids; for a whole matrix, use --matrix-target"
        )
    return read_request(config, ids) if ids or _has_case_option(config) else None


def read_request(config: pytest.Config, ids: tuple[str, ...] = ()) -> "Request":
    from opmatrix.planning.plan import Mode, Shard  # here, since every pytest run imports this file
    from opmatrix.planning.request import Request

    option = config.option
    return Request(
        cwd=config.invocation_params.dir,
        option_prefix="--matrix-",
        matrices=tuple(option.opmatrix),
        ids=ids,
        mode=Mode(option.opmatrix_mode),
        targets=tuple(option.opmatrix_target),
        required=tuple(option.opmatrix_require),
        resolve=option.opmatrix_resolve,
        emulate=option.opmatrix_emulate,
        emulated_cpu=option.opmatrix_emulate_cpu or "",
        bundle=str(option.opmatrix_bundle or ""),
        job=option.opmatrix_job,
        shard=option.opmatrix_shard and Shard(*option.opmatrix_shard),
        seed=pick_seed(option.opmatrix_seed),
        explore=option.opmatrix_explore or 0,
    )


def _has_case_option(config: pytest.Config) -> bool:
    option = config.option
    return bool(option.opmatrix or option.opmatrix_bundle) or option.opmatrix_job is not None
