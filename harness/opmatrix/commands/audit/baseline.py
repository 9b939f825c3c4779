"""Reads and writes a baseline: a file of accepted findings, with which only new findings fail."""

import os
from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

from opmatrix.base.errors import Location
from opmatrix.base.project import BUNDLED_MATRICES, Project
from opmatrix.base.stored import read_json, validated, write_whole
from opmatrix.results.findings.finding import Acceptance, AuditFinding, Kind

FORMAT_VERSION: Literal[1] = 1
DEFAULT_REASON = "it was there when the baseline was written"


class BaselineEntry(BaseModel):
    """One accepted finding. It has no line number, so that it still matches after its file is edited."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    kind: Kind
    file: str
    subject: str
    operators: tuple[str, ...] = ()
    """The finding's operators, each with its dtype. A finding that spreads to another counts as new."""
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _BaselineFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1]
    findings: list[BaselineEntry]


class Baseline:
    """Matches findings to a baseline's entries. An entry accepts one finding, so a second like it is new.

    Its paths start at its own folder, since outside a project the rootdir is wherever the user stands.
    """

    def __init__(self, project: Project, path: Path, may_be_new: bool) -> None:
        self._project, self._path = project, path
        self.where = Location(project.show(path))
        self._left: dict[tuple[Kind, str, str], list[BaselineEntry]] = defaultdict(list)
        for each in sorted(
            self._read() if path.exists() or not may_be_new else (), key=lambda it: len(it.operators)
        ):
            self._left[each.kind, each.file, each.subject].append(each)

    def accept(self, finding: AuditFinding) -> Acceptance | None:
        entries = self._left[finding.kind, self._name(finding.where.source), finding.subject]
        for each in entries:
            if set(_operators(finding)) <= set(each.operators):
                entries.remove(each)
                return Acceptance(each.reason, self.where)
        return None

    def unused(
        self, kinds: Set[Kind], sources: Iterable[str]
    ) -> tuple[list[BaselineEntry], list[BaselineEntry]]:
        """Split the unused entries into the mended, and those outside the audited kinds and files."""
        files = set(map(self._name, sources))
        mended: list[BaselineEntry] = []
        unseen: list[BaselineEntry] = []
        for each in (each for entries in self._left.values() for each in entries):
            gone = not (each.file.startswith(BUNDLED_MATRICES) or (self._path.parent / each.file).exists())
            (mended if gone or (each.kind in kinds and each.file in files) else unseen).append(each)
        return mended, unseen

    def write(self, kept: Iterable[BaselineEntry], accepted: Iterable[tuple[AuditFinding, str]]) -> int:
        """Write the kept entries, and one for each accepted finding and reason. Return their number."""
        fresh = (
            BaselineEntry(
                kind=it.kind,
                file=self._name(it.where.source),
                subject=it.subject,
                operators=_operators(it),
                reason=reason,
            )
            for it, reason in accepted
        )
        entries = sorted(
            [*kept, *fresh], key=lambda each: (each.file, each.kind, each.subject, each.operators)
        )
        text = _BaselineFile(version=FORMAT_VERSION, findings=entries).model_dump_json(indent=2)
        write_whole(self._path, self.where.source, f"{text}\n")
        return len(entries)

    def _read(self) -> list[BaselineEntry]:
        command = "opmatrix audit --write-baseline"
        document = read_json(self._path, self.where.source, "baseline", FORMAT_VERSION, command)
        return validated(_BaselineFile, document, self.where).findings

    def _name(self, source: str) -> str:
        file = self._project.locate(source)
        return source if file != self._project.root / source else os.path.relpath(file, self._path.parent)


def _operators(finding: AuditFinding) -> tuple[str, ...]:
    return tuple(sorted(f"{op} {dtype}" for op, dtype in finding.scope))
