"""Applies `-k` and `--deselect` to cases that no pytest session has collected.

pytest has no public function for that. So this module builds a node for each case, as a run does, and has
pytest's own hooks filter the nodes, in a configuration of their own that no run ever sees.
"""

import functools
import os
from collections.abc import Sequence
from typing import TypeVar

import pytest

from opmatrix.base.errors import InputError
from opmatrix.planning.plan import Omitted, PlannedCase
from opmatrix.plugin.items import FindableItem, MatrixNode
from opmatrix.plugin.rootdir import outside_a_run

_Case = TypeVar("_Case", bound=PlannedCase | Omitted)
_FILTERING_PLUGINS = ("main", "mark")


def matching(cases: Sequence[_Case], keyword: str, deselect: Sequence[str] = ()) -> list[_Case]:
    """Returns the cases that pytest would keep under `-k keyword` and these `--deselect` options."""
    if not (keyword.strip() or deselect):
        return list(cases)

    def apply(config: pytest.Config) -> list[_Case]:
        config.option.keyword, config.option.deselect = keyword, list(deselect)
        session, plugins = pytest.Session.from_config(config), config.pluginmanager
        parent = functools.cache(lambda matrix: MatrixNode.named(matrix, session))
        nodes = {FindableItem.like(each, parent(each.matrix)): each for each in cases}
        others = [plugin for name, plugin in plugins.list_name_plugin() if name not in _FILTERING_PLUGINS]
        kept = list(nodes)
        try:
            plugins.subset_hook_caller("pytest_collection_modifyitems", others)(
                session=session, config=config, items=kept
            )
        except pytest.UsageError as error:
            raise InputError(str(error)) from None
        return [nodes[each] for each in kept]

    with pytest.MonkeyPatch.context() as patch:  # these would load the user's plugins a second time
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        return outside_a_run(apply, ["-c", os.devnull])
