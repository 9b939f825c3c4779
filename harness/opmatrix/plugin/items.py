"""Matrices and cases as pytest nodes."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import pytest

from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import matrix_id
from opmatrix.planning.plan import Omitted, PlannedCase
from opmatrix.results.records import CaseResult, to_json

REPORT_ATTRIBUTE = "opmatrix"
_Execute = Callable[["CaseItem"], None]


class MatrixNode(pytest.Collector):
    """Collects a matrix's cases. It isn't a `pytest.File`, since `--lf` skips files outside the rootdir."""

    def __init__(self, *, cases: Sequence[PlannedCase], execute: _Execute | None, **node: Any) -> None:
        super().__init__(**node)
        self._cases, self._execute = cases, execute
        self.hooks = _RootHooks(self.config)

    @classmethod
    def named(
        cls,
        matrix: str,
        session: pytest.Session,
        cases: Sequence[PlannedCase] = (),
        execute: _Execute | None = None,
    ) -> Self:
        nodeid = matrix_id(matrix)
        path = session.config.rootpath / nodeid
        return cls.from_parent(
            session, name=path.name, nodeid=nodeid, path=path, cases=cases, execute=execute
        )

    def collect(self) -> Iterator["CaseItem"]:
        for planned in self._cases:
            yield CaseItem.like(planned, self, planned=planned, execute=self._execute)


class FindableItem(pytest.Item):
    """A node with all that `-k` sees of a case: its name, its matrix, its suites and its marker."""

    @classmethod
    def like(cls, case: PlannedCase | Omitted, parent: MatrixNode, **more: Any) -> Self:
        known, spelling = (
            (case, case.spelling) if isinstance(case, Omitted) else (case.case, case.declared.spelling)
        )
        item = cls.from_parent(parent, name=known.name, **more)
        item.extra_keyword_matches.update(known.suites)
        if case.status is Outcome.UNSUPPORTED:
            item.add_marker(pytest.mark.skip(reason=f"unsupported on {spelling}: {case.reason}"))
        return item

    def runtest(self) -> None:
        raise RuntimeError(f"{self.nodeid} isn't part of this run")


class CaseItem(FindableItem):
    parent: MatrixNode

    def __init__(self, *, planned: PlannedCase, execute: _Execute, **node: Any) -> None:
        super().__init__(**node)
        self.planned, self._execute = planned, execute
        self.result: CaseResult | None = None

    @property
    def ihook(self) -> Any:
        return self.parent.hooks

    def runtest(self) -> None:
        self._execute(self)

    def annotate(self, report: pytest.TestReport) -> None:
        """Attaches the case's result to its report as text, which xdist carries to the controller."""
        if self.result and report.when == "call":
            setattr(report, REPORT_ATTRIBUTE, to_json(self.result))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        error = excinfo.value
        if isinstance(error, pytest.fail.Exception) and (
            not error.pytrace or isinstance(error, pytest.xfail.Exception)
        ):
            return error.msg
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.planned.case.sources[0].line or 1) - 1, self.name


class _RootHooks:
    """Calls pytest's hooks without the conftests of subfolders, as if the test were in the rootdir."""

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
