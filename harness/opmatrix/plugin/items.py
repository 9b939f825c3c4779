"""Matrices and cases as pytest nodes."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from opmatrix.base.outcome import Outcome
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.records import CaseResult, to_json

REPORT_ATTRIBUTE = "opmatrix"


class MatrixNode(pytest.Collector):
    """Collects a matrix's cases. It isn't a `pytest.File`, since `--lf` skips files outside the rootdir."""

    def __init__(
        self, *, cases: Sequence[PlannedCase], execute: Callable[["CaseItem"], None], **node: Any
    ) -> None:
        super().__init__(**node)
        self._cases = cases
        self.execute = execute
        self.hooks = _RootHooks(self.config)

    def collect(self) -> Iterator["CaseItem"]:
        for planned in self._cases:
            yield CaseItem.from_parent(self, name=planned.case.name, planned=planned)


class CaseItem(pytest.Item):
    parent: MatrixNode

    def __init__(self, *, planned: PlannedCase, **node: Any) -> None:
        super().__init__(**node)
        self.planned = planned
        self.result: CaseResult | None = None
        self.extra_keyword_matches.update(planned.case.suites)
        if planned.status is Outcome.UNSUPPORTED:
            self.add_marker(
                pytest.mark.skip(reason=f"unsupported on {planned.case.declared.spelling}: {planned.reason}")
            )

    @property
    def ihook(self) -> Any:
        return self.parent.hooks

    def runtest(self) -> None:
        self.parent.execute(self)

    def annotate(self, report: pytest.TestReport) -> None:
        """Attaches the case's result to its report as text, which xdist carries to the controller."""
        if self.result and report.when == "call":
            setattr(report, REPORT_ATTRIBUTE, to_json(self.result))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception) and not excinfo.value.pytrace:
            return excinfo.value.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.planned.case.sources[0].line or 1) - 1, self.name


class AbsentItem(pytest.Item):
    """A case of another job or shard, which is there only to be counted as deselected."""

    def runtest(self) -> None:
        raise RuntimeError(f"{self.nodeid} belongs to another job or shard")


class _RootHooks:
    """Calls pytest's hooks as for a test in the rootdir, to which no subfolder's conftest applies."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def _foreign(self) -> list[ModuleType]:
        return [
            plugin
            for name, plugin in self._config.pluginmanager.list_name_plugin()
            if isinstance(plugin, ModuleType)
            and Path(name).name == "conftest.py"
            and not self._config.rootpath.is_relative_to(Path(name).parent)
        ]

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = caller = self._config.pluginmanager.subset_hook_caller(name, self._foreign)
        return caller
