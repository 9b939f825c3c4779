"""The audit's hooks. Each process saves its tests' builds in one folder, which the controller then reads.

Nothing that goes wrong here may reach a test, so an error becomes a build or a test that wasn't compared.
"""

import functools
import os
import pickle
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

import pytest

from opmatrix.api.abilities import Watches
from opmatrix.api.code import Compiled
from opmatrix.api.installed import all_backends
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError
from opmatrix.base.process.worker import WorkerError
from opmatrix.plugin.audit.duplicates import Build, Run, find_repeats, worth_reading
from opmatrix.plugin.audit.scopes import Describer
from opmatrix.plugin.audit.text import report
from opmatrix.plugin.summary import Summary
from opmatrix.results.summary import counted

NAME = "opmatrix-audit"
_IMPORTS = "the import of the tests"
_TEST = pytest.StashKey[tuple[Run, set[str]]]()


class Audit:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._run, self._order = config, Run(_IMPORTS), count()
        self._fixtures: dict[str, list[Build]] = {}
        self._requested: set[str] = set()
        self._reported: set[str] = set()
        self._durations: dict[str, float] = {}
        backends = {name: it.backend for name, it in all_backends().items()}
        self._watchers = {
            name: backend().watch(functools.partial(self._seen, name))
            for name, backend in backends.items()
            if issubclass(backend, Watches)
        }
        self._describer = Describer(self._watchers.values())
        for each in self._watchers.values():
            config.add_cleanup(each.close)

    def pytest_sessionstart(self) -> None:
        self._summary = Summary(self._config, "audit")

    @functools.cached_property
    def _folder(self) -> Path:
        if given := getattr(self._config, "workerinput", {}).get(NAME):
            return Path(given)
        folder = tempfile.TemporaryDirectory(prefix=f"{NAME}-")
        self._config.add_cleanup(folder.cleanup)
        return Path(folder.name)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[NAME] = str(self._folder)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        with suppress(Exception):
            family, scope, unused = self._describer.test(item)
            item.stash[_TEST] = Run(item.nodeid, family, scope, next(self._order)), unused

    def pytest_collection_finish(self) -> None:
        self._save()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        test, unused = item.stash.get(_TEST, (Run(item.nodeid, item.nodeid), set()))
        self._run = run = replace(test, builds=[], outcomes=[])
        self._durations.clear()
        try:
            return (yield)
        finally:
            for build in () if _TEST in item.stash else run.builds:
                build.compiled = build.compiled._replace(problem="the test's parameters couldn't be read")
            idle = unused - self._requested
            run.scope = run.scope._replace(
                values={k: v for k, v in run.scope.values.items() if k not in idle}
            )
            own = set(map(id, run.builds))
            shared = (it for name in getattr(item, "fixturenames", ()) for it in self._fixtures.get(name, ()))
            run.borrowed = [each for each in shared if id(each) not in own]
            run.seconds += self._durations.get("setup", 0) + self._durations.get("call", 0)
            self._save()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[object]) -> Generator[None, object, object]:
        __tracebackhide__ = True
        run, before, start = self._run, len(self._run.builds), perf_counter()
        self._requested.update(fixturedef.argnames)
        try:
            return (yield)
        finally:
            self._fixtures[fixturedef.argname] = run.builds[before:]
            if fixturedef.scope != "function" and not run.builds[before:]:
                run.seconds -= perf_counter() - start  # without this test, the next one would set it up

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reported.add(report.nodeid)
        self._run.outcomes.append(report.outcome)
        self._durations[report.when] = report.duration

    def pytest_sessionfinish(self) -> None:
        if not hasattr(self._config, "workerinput"):
            self._summary.lines += self._conclude()

    def _seen(self, backend: str, compiled: Compiled, overhead: float) -> None:
        start = perf_counter()
        try:
            scopes = self._describer.stack()
        except Exception as error:
            scopes, compiled = [], compiled._replace(problem=f"{type(error).__name__}: {error}")
        self._run.builds.append(Build(backend, compiled, scopes))
        self._run.seconds -= overhead + perf_counter() - start

    def _save(self) -> None:
        run = replace(self._run, builds=list(self._run.builds))  # a test's thread may still add to them
        run.blind = "; ".join(filter(None, (each.blind() for each in self._watchers.values())))
        with suppress(OSError):
            for build in (each for each in run.used if each.compiled.code):
                code, name = build.compiled.code, sha256(build.compiled.code).hexdigest()
                (self._folder / f"{name}.{os.getpid()}").write_bytes(zlib.compress(code, 1))
                build.file, build.compiled = f"{name}.{os.getpid()}", build.compiled._replace(code=b"")
            with (self._folder / f"{os.getpid()}.runs").open("ab") as file:
                pickle.dump(run, file)

    def _load(self) -> Iterator[Run]:
        for path in self._folder.glob("*.runs"):
            with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(file)

    def _conclude(self) -> Iterator[str]:
        saved = {run.id: run for run in self._load()}  # every worker has a run for the imports
        runs = sorted((run for run in saved.values() if run.used), key=lambda run: run.order)
        digest = functools.cache(self._digest)
        for build in worth_reading(runs):
            code, problem = digest(build.backend, build.file) if build.file else ("", "")
            build.digest = "" if problem else build.compiled.rest + code
            build.compiled = build.compiled._replace(problem=problem)
        repeats = list(find_repeats(runs))
        tests = counted(len(saved.keys() - {_IMPORTS}), "test")
        if not runs:
            causes = {run.blind for run in saved.values()}
            cause = f" ({max(causes)})" if causes and all(causes) else ""
            yield f"Nothing was compared: {tests} ran, and no build was seen{cause}."
            yield "A build in a subprocess isn't seen."
        else:
            found = "" if any(not each.others for each in repeats) else ", and found no duplicate"
            yield f"Watched {counted(sum(len(run.builds) for run in runs), 'build')} in {tests}{found}."
        yield from report(runs, repeats, self._config.invocation_params.dir)
        if not self._watchers:
            yield from (REGISTRY.broken or {}).values()
        if lost := self._reported - saved.keys():
            yield f"{counted(len(lost), 'test')} left no record: a worker crashed, or couldn't write one."
        if self._config.pluginmanager.has_plugin("opmatrix-run"):
            yield "A matrix's cases compile in other processes. 'opmatrix audit --prove' compares them."

    def _digest(self, backend: str, file: str) -> tuple[str, str]:
        """Returns the digest of some saved code, or else the reason why it has none."""
        try:
            return self._watchers[backend].digest(zlib.decompress((self._folder / file).read_bytes())), ""
        except (WorkerError, InputError, OSError) as error:
            return "", f"no machine code could be made: {error}"
