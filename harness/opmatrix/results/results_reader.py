"""Reads a results file back, whether or not its run ended."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import STORED_OUTCOMES, Outcome
from opmatrix.base.stored import validated
from opmatrix.machine.host import Gpu
from opmatrix.results.migration import migrate
from opmatrix.results.records import FORMAT_VERSION, CaseResult, HandWrittenRecord, RunEnd, RunHeader

_HEADER_TYPES = ("run", "start")
_HEADER_BYTES = b'{"type": "run"'


class HeaderlessFile(InputError):
    """The file has no whole first line, so nothing says which run wrote it."""


@dataclass(frozen=True)
class HostSummary:
    """The part of a header's `host` that reports show or compare."""

    os: str
    arch: str
    cpu: str = ""
    llvm_cpu: str = ""
    features: tuple[str, ...] = ()
    cores: int = 0
    gpus: tuple[Gpu, ...] | None = None
    """`None` if the file doesn't record them."""
    libraries: Mapping[str, str] = field(default_factory=dict)

    @property
    def platform(self) -> str:
        return f"{self.os} {self.arch}"

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.platform, self.cpu]))


@dataclass(frozen=True)
class RecordedRun:
    """The contents of one results file."""

    shown: str
    """The file's path, as messages print it."""
    header: RunHeader
    host: HostSummary
    records: Sequence[CaseResult]
    line_numbers: Mapping[str, int]
    end: RunEnd | None
    """`None` if the file was cut off."""
    caveats: Sequence[str]
    """The notes that `migrate` returned."""

    @cached_property
    def cases(self) -> list[CaseResult]:
        """The records, and a `NOT_RUN` result for each planned case that has none."""
        missing = (
            CaseResult(
                id=name,
                op=it.op,
                params={"dtype": it.dtype} if it.dtype else {},
                target=it.target,
                resolved="",
                outcome=Outcome.NOT_RUN,
            )
            for it in self.header.planned
            for name in it.ids
            if name not in self.line_numbers
        )
        return [*self.records, *missing]

    @property
    def tests(self) -> HandWrittenRecord:
        return self.end.tests if self.end else HandWrittenRecord()

    @property
    def group(self) -> str:
        """The name that all shards of this run share: the job, or else the system and architecture."""
        return self.header.job or self.host.platform

    @property
    def shard(self) -> tuple[int, int]:
        number, total = (self.header.shard or "1/1").split("/")
        return int(number), int(total)

    @property
    def label(self) -> str:
        return f"{self.group}, shard {self.header.shard}" if self.header.shard else self.group

    @property
    def seconds(self) -> float:
        """The run's wall time or, if it didn't end, the sum of its cases' times."""
        return self.end.seconds if self.end else sum(each.seconds for each in self.records)


def read_results(path: Path, shown: str) -> RecordedRun:
    try:
        lines = path.read_bytes().rstrip(b"\0 \r\n").splitlines()  # a machine that lost power may leave NULs
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}", Location(shown)) from None
    header, end, caveats = None, None, []
    records: list[CaseResult] = []
    line_numbers: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = Location(shown, number)
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            if number == len(lines) and (header or _HEADER_BYTES.startswith(line[: len(_HEADER_BYTES)])):
                break  # the run was killed as it wrote this line
            fields = None
        kind = fields.get("type") if isinstance(fields, dict) else None
        if kind is None or (header is None and kind not in _HEADER_TYPES):
            raise InputError("not a line of a results file; write one with --matrix-results", where)
        fields, notes = migrate(fields, records)
        caveats += notes
        if kind in _HEADER_TYPES:
            if header:
                raise InputError("a second run starts here; give each run's file on its own", where)
            if (version := fields.get("version")) != FORMAT_VERSION:
                message = f"this opmatrix reads results format {FORMAT_VERSION}, not {version!r}; upgrade it"
                raise InputError(message, where)
            header = validated(RunHeader, fields, where)
            host = validated(dict[str, HostSummary], {"host": header.host}, where)["host"]
        elif kind == "case":
            if fields.get("outcome") not in STORED_OUTCOMES:
                raise InputError(f"outcome: expected one of {', '.join(STORED_OUTCOMES)}", where)
            records.append(validated(CaseResult, fields, where))
            line_numbers[records[-1].id] = number
        elif kind == "end":
            end = validated(RunEnd, fields, where)
    if header is None:
        raise HeaderlessFile("the file is empty, or cut off in its first line", Location(shown))
    return RecordedRun(shown, header, host, records, line_numbers, end, caveats)
