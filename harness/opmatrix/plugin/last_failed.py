"""Lets a bare `pytest --lf` repeat the matrix cases that failed."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from opmatrix.plugin.options import RANDOM
from opmatrix.plugin.selection import read_request

if TYPE_CHECKING:
    from opmatrix.planning.request import Request

_KEY = "opmatrix/selection"
_KEPT = (
    "ids",
    "targets",
    "mode",
    "seed",
    "explore",
    "resolve",
    "emulate",
    "emulated_cpu",
    "bundle",
    "job",
    "shard",
)


def remember(config: pytest.Config, request: "Request") -> None:
    """Stores a failed run's request in pytest's cache, with paths that hold in any folder."""
    if hasattr(config, "cache"):
        matrices = [
            str(path) if (path := request.cwd / each).is_file() else each for each in request.matrices
        ]
        config.cache.set(_KEY, {name: getattr(request, name) for name in _KEPT} | {"matrices": matrices})


def recall(config: pytest.Config) -> "Request | None":
    """Returns the stored request, if this is a bare `--lf` and some case has failed."""
    if not config.getoption("lf", False) or config.args_source is pytest.Config.ArgsSource.ARGS:
        return None
    stored = config.cache.get(_KEY, None)
    if not stored or not failed_ids(config):
        return None
    from opmatrix.planning.plan import Mode, Shard  # here, since every pytest run imports this file

    fields: dict[str, Any] = {name: tuple(it) if isinstance(it, list) else it for name, it in stored.items()}
    earlier, seed = replace(read_request(config), **fields), config.option.opmatrix_seed
    return replace(
        earlier,
        mode=Mode(earlier.mode),
        shard=earlier.shard and Shard(*earlier.shard),
        seed=earlier.seed if seed in {None, RANDOM} else seed,
        remembered=True,
    )


def with_last_seed(config: pytest.Config, request: "Request") -> "Request":
    """Under `--lf`, makes `--matrix-seed=random` reuse the failed run's seed, which drew its cases."""
    if config.option.opmatrix_seed != RANDOM or not config.getoption("lf", False) or not failed_ids(config):
        return request
    return replace(request, seed=config.cache.get(_KEY, {}).get("seed", request.seed))


def failed_ids(config: pytest.Config) -> set[str]:
    return {
        each for each in config.cache.get("cache/lastfailed", {}) if re.match(r"matrices/[^/]+\.yaml::", each)
    }
