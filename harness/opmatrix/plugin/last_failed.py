"""Lets a bare `pytest --lf` repeat the matrix cases that failed."""

import re
from dataclasses import replace
from typing import Any

import pytest

from opmatrix.plugin.selection import Selection

_KEY = "opmatrix/selection"


def remember(config: pytest.Config, selection: Selection) -> None:
    """Keep the selection of a run in which a case failed, in a form that holds in any folder."""
    if hasattr(config, "cache"):
        paths = [config.invocation_params.dir / each for each in selection.matrices]
        matrices = [
            str(path) if path.is_file() else each
            for path, each in zip(paths, selection.matrices, strict=True)
        ]
        config.cache.set(_KEY, vars(selection) | {"matrices": matrices})


def recall(config: pytest.Config) -> Selection | None:
    if not config.getoption("lf", False) or config.args_source is pytest.Config.ArgsSource.ARGS:
        return None
    stored = config.cache.get(_KEY, None)
    if not stored or not failed_ids(config):
        return None
    fields: dict[str, Any] = {
        name: tuple(each) if isinstance(each, list) else each for name, each in stored.items()
    }
    earlier, seed = Selection(**fields), config.option.opmatrix_seed
    return replace(earlier, seed=earlier.seed if seed is None else seed, remembered=True)


def failed_ids(config: pytest.Config) -> set[str]:
    return {
        each for each in config.cache.get("cache/lastfailed", {}) if re.match(r"matrices/[^/]+\.yaml::", each)
    }
