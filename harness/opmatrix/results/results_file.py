"""The results file: JSON Lines, each written whole as soon as it is known."""

import importlib.metadata
import json
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from opmatrix.base.errors import InputError, Location
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.results.listing import host_json, share_json
from opmatrix.results.result import Result
from opmatrix.results.verdict import Outcome

FORMAT_VERSION = 1


class ResultsFile:
    def __init__(self, path: Path, whose: Mapping[str, object] | None) -> None:
        """Until there is a plan it holds only `whose` it is, by which a retry can replace it."""
        self._cases: dict[str, PlannedCase] = {}
        self._written: set[str] = set()
        self._libraries: dict[str, str] = {}
        self._start = time.monotonic()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("w", buffering=1)
        except OSError as error:
            raise InputError(f"can't be written: {error.strerror}", Location(str(path))) from None
        self._path = path
        self.failure = ""
        """Why a line couldn't be written. None is written after that."""
        with suppress(OSError, ImportError):  # a file that can't be locked is never emptied early either
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        self._provisional = whose is not None and path.is_file()
        if whose and self._provisional:
            self._write("start", version=FORMAT_VERSION, **whose)

    def close(self) -> None:
        with suppress(OSError):  # `failure` has told of it
            self._file.close()

    def begin(self, plan: Plan, seed: int, attempt: int, tested: Mapping[str, object]) -> None:
        self._cases = {each.case.id: each for each in plan.cases}
        if self._provisional and not self.failure:
            self._file.seek(0)
            self._file.truncate()
        planned = defaultdict(list)
        for case in (each.case for each in plan.cases):
            planned[case.workload.op, case.declared.spelling].append(case.id)
        version = importlib.metadata.version("opmatrix")
        self._write(
            "run",
            version=FORMAT_VERSION,
            opmatrix=version,
            mode=plan.mode,
            **share_json(plan),
            seed=seed,
            host=host_json(plan.host),
            attempt=attempt,
            tested=tested,
            origin=asdict(plan.origin),
            planned=[{"op": op, "target": target, "ids": ids} for (op, target), ids in planned.items()],
        )

    def add(self, result: Result) -> None:
        planned = self._cases[result.id]
        self._written.add(result.id)
        self._libraries |= result.libraries
        self._write(
            "case",
            id=result.id,
            op=planned.case.workload.op,
            params=json.loads(planned.case.workload.params),
            target=planned.case.declared.spelling,
            resolved=str(planned.resolved.target),
            outcome=result.outcome,
            reason=result.reason,
            executed=result.executed,
            emulated=bool(result.emulator),
            emulator=result.emulator,
            checks=result.checks,
            implementation=result.implementation,
            libraries=result.libraries,
            cached=bool(result.cached),
            seconds=round(result.seconds, 4),
            duplicate_of=result.duplicate_of,
            stale=result.stale,
            failure=result.failure,
            repeat=result.repeat,
            pictures={check: asdict(each) for check, each in result.pictures.items()},
        )

    def finish(
        self, results: Mapping[str, Result], status: int, problems: Sequence[str], **more: object
    ) -> None:
        """Adds the selected cases that no worker reported."""
        for result in results.values():
            if result.id not in self._written:
                self.add(result)
        counts = Counter(each.outcome for each in results.values())
        self._write(
            "end",
            exit_status=status,
            counts={each: counts[each] for each in Outcome},
            libraries=self._libraries,
            seconds=round(time.monotonic() - self._start, 2),
            problems=problems,
            **more,
        )

    def _write(self, kind: str, **fields: object) -> None:
        try:
            if not self.failure:
                self._file.write(json.dumps({"type": kind, **fields}) + "\n")
        except OSError as error:
            self.failure = f"{self._path}: can't be written: {error.strerror}"
