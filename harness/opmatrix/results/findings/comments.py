"""Reads the `# opmatrix: accept` comments by which a user accepts a finding."""

import importlib.util
import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from opmatrix.base.errors import InputError, Location, unknown
from opmatrix.base.project import Project
from opmatrix.matrix.files import SUFFIXES
from opmatrix.results.findings.finding import Acceptance, AuditFinding, Kind

FORM = "# opmatrix: accept KIND: REASON"
_MARK = re.compile(r"#\s*opmatrix\s*:\s*accept\b", re.IGNORECASE)
_DEFINITION = re.compile(r"\s*(async\s+)?def\s")
_REST = re.compile(r"\s*(?P<kind>[\w-]*)\s*(?:\[(?P<topic>.*?)\]\s*(?=:|$))?(?::(?P<reason>.*))?")


@dataclass(frozen=True)
class Comment:
    kind: Kind
    topic: str | None
    acceptance: Acceptance


class Comments:
    """Finds the accept comments in a project's files, and remembers which were used.

    A comment applies to its own line or, if it stands alone, to the next that is no comment or decorator.
    One with no topic applies only if the `findings` of its kind on that line are all about one target.
    """

    def __init__(self, project: Project, findings: Iterable[AuditFinding] = ()) -> None:
        self._targets: dict[tuple[Kind, Location], dict[str, None]] = defaultdict(dict)
        for finding in findings:
            self._targets[finding.kind, finding.where] |= dict.fromkeys(finding.targets)
        self.vague: dict[Comment, list[str]] = {}
        """The comments that need a topic, each with the targets that it could mean."""
        self._project = project
        self._files: dict[str, list[str]] = {}
        self._used: set[Comment] = set()
        self._near: list[Comment] = []

    def accept(self, finding: AuditFinding) -> Acceptance | None:
        source, line = finding.where.source, finding.where.line or 1
        near = self._at(source, line)
        self._near += near if source.endswith(".py") else []
        if finding.jobs_file:
            near += [each for each in self._in(finding.jobs_file) if each.topic is not None]
        covering = [each for each in near if self._covers(each, finding)]
        self._used.update(covering)
        return covering[0].acceptance if covering else None

    def accept_idle_test(self, where: Location, topics: Container[str | None]) -> Acceptance | None:
        """Finds the comment that accepts an unrun test: at the test, its class or its file's `pytestmark`."""
        lines, first = self._lines(where.source), where.line or 1
        last = first
        if _stands_alone(lines, first):
            last = next((it for it in range(first, len(lines)) if _DEFINITION.match(lines[it - 1])), first)
        outer = [number for number, text in enumerate(lines, 1) if text.startswith("pytestmark")]
        if "".join(lines[first - 1 : first])[:1].isspace():
            outer += [it for it in range(1, first) if lines[it - 1].startswith("class ")][-1:]
        near = (each for line in (*range(first, last + 1), *outer) for each in self._at(where.source, line))
        return next(
            (it.acceptance for it in near if it.kind is Kind.NOT_EXECUTED and it.topic in topics), None
        )

    def _covers(self, comment: Comment, finding: AuditFinding) -> bool:
        if comment.kind is not finding.kind:
            return False
        if comment.topic is not None:
            return comment.topic == finding.topic
        if len(targets := self._targets[finding.kind, finding.where]) > 1:
            self.vague[comment] = list(targets)
            return False
        return True

    def _at(self, source: str, line: int) -> list[Comment]:
        lines = self._lines(source)
        above = itertools.takewhile(lambda each: _stands_alone(lines, each), range(line - 1, 0, -1))
        return [each for number in (line, *above) for each in self._on(source, number)]

    def unused(self, sources: Iterable[str]) -> list[Comment]:
        """Lists the comments that accepted nothing, in these files or beside a finding in any other."""
        everything = [*(each for source in sources for each in self._in(source)), *self._near]
        return [
            each
            for each in dict.fromkeys(everything)
            if each not in self._used and each not in self.vague
            # Only a merged report can tell whether a test's not-executed comment is needed.
            if not (each.kind is Kind.NOT_EXECUTED and each.acceptance.where.source.endswith(".py"))
        ]

    def _in(self, source: str) -> list[Comment]:
        return [each for index in range(len(self._lines(source))) for each in self._on(source, index + 1)]

    def _on(self, source: str, number: int) -> Iterator[Comment]:
        where = Location(source, number)
        for line in self._lines(source)[number - 1 : number]:
            for text in _MARK.split(line)[1:]:
                yield _parse(text.strip(), where)

    def _lines(self, source: str) -> list[str]:
        if source not in self._files:
            self._files[source] = re.split(r"\r\n|\r|\n", _text(self._project.locate(source)))
        return self._files[source]


def _stands_alone(lines: list[str], number: int) -> bool:
    return number <= len(lines) and lines[number - 1].lstrip("\ufeff \t").startswith(("#", "@"))


def _text(path: Path) -> str:
    """Decodes a YAML or Python file. One that can't be decoded is reported elsewhere, and reads as empty."""
    with suppress(OSError, SyntaxError, ValueError, yaml.YAMLError):
        if path.suffix in SUFFIXES:
            return str(yaml.reader.Reader(path.read_bytes()).buffer).rstrip("\0")
        if path.suffix == ".py":
            return importlib.util.decode_source(path.read_bytes())
    return ""


def _parse(text: str, where: Location) -> Comment:
    match = _REST.fullmatch(text)
    if not match or not (reason := (match["reason"] or "").strip()):
        raise InputError(f"accepting a finding takes its kind and a reason: {FORM}", where)
    name = match["kind"].lower().replace("_", "-")
    if name not in set(Kind):
        raise InputError(unknown("kind of finding", match["kind"], map(str, Kind)), where)
    return Comment(Kind(name), match["topic"] and match["topic"].strip(), Acceptance(reason, where))
