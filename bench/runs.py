"""Timed runs in scratch projects. Each must prove that it did its work."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from bench.meter import BenchError, Usage, meter
from bench.rows import DTYPES, Row

FILES = Path(__file__).with_name("project")
# Hypothesis is there only for opmatrix's own tests, and would slow both sides.
PYTEST = ("pytest", "-q", "-p", "no:hypothesispytest")
PLAIN_PYTEST = (*PYTEST, "-p", "no:opmatrix")


class Run(NamedTuple):
    name: str
    cases: int
    usage: Usage


class Bench:
    """The scratch folder, and the record of what ran in it. A run with no `cache` gets an empty one."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.runs: list[Run] = []
        self.notes: list[str] = []

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def project(self, target: str = "", **suite: object) -> Path:
        """With a `target`, it has the matrix `m` of that one suite."""
        folder = self.folder()
        (folder / "pytest.ini").write_text("[pytest]\n")
        if target:
            (folder / "matrices").mkdir()
            (folder / "matrices/m.yaml").write_text(json.dumps({"targets": [target], "suites": [suite]}))
        return folder

    def both_sides(self, rows: Sequence[Row]) -> tuple[Path, Path]:
        """The baseline's project and opmatrix's, for the same cases."""
        plain = self.project()
        (plain / "rows.json").write_text(json.dumps(rows))
        shutil.copy(FILES / "plain_conv2d.py", plain / "test_conv2d.py")
        return plain, self.project("llvm", op="conv2d", workloads=rows, axes={"dtype": DTYPES})

    def command(
        self, project: Path, *words: str, cache: Path | None = None, status: int = 0
    ) -> tuple[Usage, str]:
        """Runs `python -m WORDS`, with none of the caller's settings for pytest or opmatrix."""
        dropped = ("PYTEST_", "OPMATRIX_", "PYTHONDONTWRITEBYTECODE")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        environment["OPMATRIX_CACHE_DIR"] = str(cache or self.folder())
        environment["PYTHONPYCACHEPREFIX"] = str(self._scratch / "bytecode")
        return meter([sys.executable, "-P", "-m", *words], project, environment, status)

    def matrix(self, name: str, project: Path, cases: int, *options: str, cache: Path | None = None) -> Run:
        _announce(name)
        results = self.folder() / "results.jsonl"
        usage, _ = self.command(project, *PYTEST, *options, f"--matrix-results={results}", cache=cache)
        records = map(json.loads, results.read_text().splitlines())
        outcomes = Counter(each["outcome"] for each in records if each["type"] == "case")
        if outcomes != {"passed": cases}:
            raise BenchError(f"{name}: {cases} cases should have passed, and there were {dict(outcomes)}")
        return Run(name, cases, usage)

    def plain(self, name: str, project: Path, cases: int) -> tuple[Run, int]:
        """Without opmatrix's plugin. It also gives the number of expected failures."""
        _announce(name)
        results = self.folder() / "results.xml"
        usage, _ = self.command(project, *PLAIN_PYTEST, f"--junitxml={results}")
        tree = ElementTree.parse(results)
        xfailed = len(tree.findall(".//skipped[@type='pytest.xfail']"))
        ran = len(tree.findall(".//testcase")) - len(tree.findall(".//skipped")) + xfailed
        if ran != cases:
            raise BenchError(f"{name}: {cases} tests should have run, and {ran} did")
        return Run(name, cases, usage), xfailed

    def planned(self, project: Path, *options: str, cache: Path | None = None) -> int:
        """How many cases pytest should collect."""
        _, output = self.command(project, "opmatrix", "plan", "--json", *options, cache=cache)
        return sum(
            each["status"] in {"run", "compile", "unsupported"} for each in json.loads(output)["cases"]
        )

    def keep(self, run: Run) -> Usage:
        self.runs.append(run)
        print(f"  {run.name}: {run.usage.cpu:.2f} s of CPU in {run.usage.wall:.2f} s", file=sys.stderr)
        return run.usage

    def compile_bytecode(self, row: Row) -> None:
        """By running both sides, since pytest compiles plugins its own way and libraries import lazily."""
        plain, ours = self.both_sides([row])
        self.plain("bytecode for the baseline, untimed", plain, len(DTYPES))
        self.matrix("bytecode for opmatrix, untimed", ours, len(DTYPES), "--matrix=m", "-n2")
        self.planned(ours, "--matrix=m")


def _announce(name: str) -> None:
    print(f"  {name} ...", file=sys.stderr)
