"""The measures that compile and run conv2d on llvm."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from bench.meter import Usage
from bench.rows import DTYPES, Row
from bench.runs import Bench
from bench.tables import Score


class Conv2d:
    """A run that several measures need is made once."""

    def __init__(self, bench: Bench, rows: Sequence[Row]) -> None:
        self._bench, self._cases = bench, len(rows) * len(DTYPES)
        self._plain, self._ours = bench.both_sides(rows)
        self._cache = bench.folder()

    def cold(self) -> Iterator[Score]:
        yield self._against_baseline("empty cache", self._cold, goal=6, aim=10)

    def warm(self) -> Iterator[Score]:
        _ = self._cold  # fills the cache
        yield self._against_baseline("warm cache", self._rows("warm cache"), goal=20, aim=40)

    def fast(self) -> Iterator[Score]:
        full, fast = self._full, self._bundled("--fast")
        share = fast.cpu / full.cpu
        result = f"{share:.1%} of the CPU ({fast.wall / full.wall:.1%} of the wall time)"
        yield Score("`--fast` against `--full`", result, "at most 20%", share <= 0.2)

    def parallel(self) -> Iterator[Score]:
        one, two = self._full, self._bundled("--full", "-n2")
        gain = one.wall / two.wall
        result = f"{gain:.2f} times faster (for {two.cpu / one.cpu:.2f} times the CPU)"
        yield Score("`-n 2` against one process", result, "1.6 times", gain >= 1.6)

    def memory(self) -> Iterator[Score]:
        peak = self._full.peak
        yield Score("largest process in full conv2d", f"{peak:.0f} MB", "under 1 GB", peak < 1000)
        few, many = self._one_size(64).peak, self._one_size(256).peak
        result = f"{many / few - 1:+.1%} ({(many - few) * 1000 / (256 - 64):+.0f} kB a case)"
        yield Score("its growth, 64 to 256 cases of one size", result, "none: within 5%", many <= 1.05 * few)

    @cached_property
    def _baseline(self) -> Usage:
        run, inexact = self._bench.plain("plain pytest and TOPI", self._plain, self._cases)
        self._bench.notes.append(
            f"{inexact} of the baseline's {self._cases // len(DTYPES)} float16 cases miss its tolerance, "
            "since TOPI sums in float16. They ran to the end, and their time counts."
        )
        return self._bench.keep(run)

    @cached_property
    def _cold(self) -> Usage:
        return self._rows("empty cache")

    @cached_property
    def _full(self) -> Usage:
        return self._bundled("--full")

    def _against_baseline(self, cache: str, ours: Usage, goal: int, aim: int) -> Score:
        gain = self._baseline.cpu / ours.cpu
        result = f"{gain:.1f} times less CPU ({self._baseline.wall / ours.wall:.1f} in wall time)"
        measure = f"{self._cases} cases against plain pytest, {cache}"
        return Score(measure, result, f"{goal} times (aim {aim})", gain >= goal)

    def _rows(self, cache: str) -> Usage:
        run = self._bench.matrix(
            f"opmatrix, {cache}", self._ours, self._cases, "--matrix=m", cache=self._cache
        )
        return self._bench.keep(run)

    def _bundled(self, mode: str, *more: str) -> Usage:
        bench, project = self._bench, self._bench.project()
        cases = bench.planned(project, "--matrix=conv2d", "--target=llvm", mode)
        options = "--matrix=conv2d", "--matrix-target=llvm", mode, *more
        return bench.keep(bench.matrix(f"`{' '.join(options)}`", project, cases, *options))

    def _one_size(self, cases: int) -> Usage:
        """Only the padding's split differs, so each case has its own kernel and all have the same tensors."""
        paddings = [[top, left, 15 - top, 15 - left] for top in range(16) for left in range(16)]
        row = {"in_channels": 16, "size": 28, "out_channels": 32, "kernel": 3}
        project = self._bench.project(
            "llvm", op="conv2d", workloads=[row], axes={"padding": paddings[:cases]}
        )
        return self._bench.keep(self._bench.matrix("conv2d of one size", project, cases, "--matrix=m"))
