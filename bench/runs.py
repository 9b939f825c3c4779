"""Timed runs in scratch projects. Each must prove that it did its work."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from bench.meter import BenchError, Usage, median, meter
from bench.rows import Row

FILES = Path(__file__).with_name("project")
# Hypothesis is there only for opmatrix's own tests, and would slow both sides.
PYTEST = ("pytest", "-q", "-p", "no:hypothesispytest")
PLAIN_PYTEST = (*PYTEST, "-p", "no:opmatrix")
NO_CONDITIONS = "--matrix-conditions=none"

Record = dict[str, Any]
"""A case in a plan or in a results file."""


class Run(NamedTuple):
    name: str
    cases: int
    usage: Usage
    compiled: int = 0
    """The further cases that were only compiled."""
    missed: int = 0
    """The cases of a peer that ran to their end but missed its tolerance."""
    records: Sequence[Record] = ()


@dataclass(eq=False)
class Bench:
    """The settings, the scratch folder, and the runs to report. A run with no `cache` gets an empty one."""

    scratch: Path
    rows: Sequence[Row] = ()
    rounds: int = 1
    runs: list[Run] = field(default_factory=list)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def project(self, target: str = "", *, ops: str = "", **suite: object) -> Path:
        """With a `target`, it has the matrix `m` of that one suite. `ops` names a file for its `ops/`."""
        folder = self.folder()
        (folder / "pytest.ini").write_text("[pytest]\n")
        if target:
            (folder / "matrices").mkdir()
            (folder / "matrices/m.yaml").write_text(json.dumps({"targets": [target], "suites": [suite]}))
        if ops:
            (folder / "ops").mkdir()
            shutil.copy(FILES / ops, folder / "ops")
        return folder

    def command(
        self, project: Path, *words: str, cache: Path | None = None, status: int = 0, **variables: Any
    ) -> tuple[Usage, str]:
        """Runs `python -m WORDS`, with none of the caller's settings for pytest, opmatrix or threads."""
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "OPMATRIX_", "PYTHONDONTWRITEBYTECODE"))
            and not name.endswith("_NUM_THREADS")
        }
        environment |= {"OPMATRIX_CACHE_DIR": str(cache or self.folder()), **variables}
        return meter([sys.executable, "-P", "-m", *words], project, environment, status)

    def matrix(self, name: str, project: Path, *options: str, passing: int = 0, **settings: Any) -> Run:
        """A run of opmatrix in which no case fails. With `passing`, so many must pass, and no others."""
        print(f"  {name} ...", file=sys.stderr)
        results = self.folder() / "results.jsonl"
        usage, _ = self.command(project, *PYTEST, *options, f"--matrix-results={results}", **settings)
        records = [it for it in map(json.loads, results.read_text().splitlines()) if it["type"] == "case"]
        outcomes = Counter(each["outcome"] for each in records)
        executed = sum(each["executed"] for each in records)
        if passing and outcomes != {"passed": passing}:
            raise BenchError(f"{name}: {passing} cases should have passed, and there were {dict(outcomes)}")
        if outcomes["failed"]:
            raise BenchError(f"{name}: no case should have failed, and there were {dict(outcomes)}")
        if outcomes["not_run"] or not executed + outcomes["compiled"]:
            raise BenchError(f"{name}: its cases should have run, and there were {dict(outcomes)}")
        return Run(name, executed, usage, outcomes["compiled"], records=records)

    def empty_and_warm(self, name: str, project: Path, *options: str, **settings: Any) -> list[Run]:
        settings.setdefault("cache", self.folder())
        return [self.matrix(f"{name}, {it} cache", project, *options, **settings) for it in ("empty", "warm")]

    def plain(self, name: str, project: Path, *options: str, passing: int, **settings: Any) -> Run:
        """A run without opmatrix's plugin, in which so many tests pass or fail as expected."""
        print(f"  {name} ...", file=sys.stderr)
        results = self.folder() / "results.xml"
        usage, _ = self.command(project, *PLAIN_PYTEST, *options, f"--junitxml={results}", **settings)
        tree = ElementTree.parse(results)
        xfailed = len(tree.findall(".//skipped[@type='pytest.xfail']"))
        ran = len(tree.findall(".//testcase")) - len(tree.findall(".//skipped")) + xfailed
        if ran != passing:
            raise BenchError(f"{name}: {passing} tests should have run, and {ran} did")
        return Run(name, ran, usage, missed=xfailed)

    def plan(self, project: Path, *options: str, cache: Path | None = None) -> list[Record]:
        _, output = self.command(project, "opmatrix", "plan", "--json", *options, cache=cache)
        return list(json.loads(output)["cases"])

    def planned(self, project: Path, *options: str, cache: Path | None = None) -> int:
        """How many cases pytest should collect."""
        cases = self.plan(project, *options, cache=cache)
        return sum(each["status"] in {"run", "compile", "unsupported"} for each in cases)

    def keep(self, run: Run) -> Usage:
        self.runs.append(run)
        return run.usage

    def medians(self, one_round: Callable[[], Sequence[Run]], repeats: int = 1) -> list[Run]:
        """Keep each run's median. The runs take turns, so that a slow spell of the machine falls on all."""
        rounds = [one_round() for _ in range(self.rounds * repeats)]
        runs = [own[0]._replace(usage=median([it.usage for it in own])) for own in zip(*rounds, strict=True)]
        self.runs += runs
        return runs
