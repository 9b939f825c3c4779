"""Compiles a plan's kernels, and writes them as a bundle."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from opmatrix.bundle.archive import MANIFEST, PROJECT, runtime_folder
from opmatrix.bundle.manifest import FORMAT_VERSION, Manifest, Place, StoredCase, StoredKnownFailure
from opmatrix.errors import InputError, Location
from opmatrix.plan.model import Plan, PlannedCase
from opmatrix.project import Project, python_files
from opmatrix.run.runner import Runner
from opmatrix.verdict import Outcome, decide


@dataclass
class Packing:
    packed: Counter[str] = field(default_factory=Counter)
    """The number of cases on each target."""
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The same, for each target and reason."""
    failures: list[str] = field(default_factory=list)


def pack(
    plan: Plan, project: Project, runner: Runner, path: Path, progress: Callable[[int, int], None]
) -> Packing:
    """The file is written whole or not at all: not if a kernel fails to build, or a given target has none."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with ZipFile(draft := Path(folder, "draft"), "w", ZIP_DEFLATED) as archive:
                packer = _Packer(archive, runner)
                for index, planned in enumerate(plan.cases):
                    progress(index, len(plan.cases))
                    packer.add(planned)
                packer.finish(plan, project)
            if not packer.packing.failures:
                draft.replace(path)
    except OSError as error:
        raise InputError(f"can't be written: {error.strerror}", Location(str(path))) from None
    return packer.packing


class _Packer:
    def __init__(self, archive: ZipFile, runner: Runner) -> None:
        self._archive, self._runner = archive, runner
        self.packing = Packing()
        self._cases: list[StoredCase] = []
        self._code: dict[str, tuple[str, str] | str] = {}
        """By case id: the folder and the entry, or why there are none."""
        self._libraries: dict[str, str] = {}
        self._runtimes: set[str] = set()

    def add(self, planned: PlannedCase) -> None:
        case = planned.case
        code = self._code[case.id] = (
            self._code[planned.stand_in.id] if planned.stand_in else self._build(planned)
        )
        if isinstance(code, str):
            self.packing.left_out[case.declared.spelling, code] += 1
        else:
            self.packing.packed[case.declared.spelling] += 1
            self._cases.append(_stored(planned, *code))

    def finish(self, plan: Plan, project: Project) -> None:
        packed = {name for name, code in self._code.items() if not isinstance(code, str)}
        unmet = [each.spelling for each in plan.requirements if not each.ids & packed]
        if not self.packing.failures and (unmet or not packed):
            self.packing.failures = [f"no case of {each} can be packed" for each in unmet or ["the plan"]]
        manifest = Manifest(
            version=FORMAT_VERSION, mode=plan.mode, libraries=self._libraries, cases=tuple(self._cases)
        )
        self._archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
        if any(each.operator_module for each in self._cases):
            for file in python_files(project.ops):
                self._archive.writestr(f"{PROJECT}/{file.relative_to(project.ops.parent)}", file.read_bytes())

    def _build(self, planned: PlannedCase) -> tuple[str, str] | str:
        resolved = planned.resolved
        if not (resolved.portable or resolved.backend == "cuda"):
            return "a bundle holds only cuda kernels, and llvm ones for x86-64 and AArch64 Linux"
        if not planned.status.active:
            return f"{planned.status}: {planned.reason}"
        place = runtime_folder(resolved)
        execution, code, runtime = self._runner.export(planned, with_runtime=place not in self._runtimes)
        verdict = decide(execution, planned.known, date.today())
        if verdict.outcome is Outcome.FAILED:
            self.packing.failures += [f"{planned.case.id}: {each.summary}" for each in verdict.findings]
        if code is None:
            return execution.declined or f"it doesn't build{', a known failure' if verdict.excuses else ''}"
        folder = f"kernels/{len(self._cases)}"
        for prefix, files in ((folder, code.files), (place, runtime)):
            for name, content in files.items():
                self._archive.writestr(f"{prefix}/{name}", content)
        self._runtimes.add(place)
        self._libraries |= execution.libraries
        return folder, code.entry


def _stored(planned: PlannedCase, folder: str, entry: str) -> StoredCase:
    case, kernel, module = planned.case, planned.kernel, planned.kernel.operator_module
    return StoredCase(
        matrix=case.matrix,
        name=case.name,
        op=case.workload.op,
        params=json.loads(case.workload.params),
        operator_module="" if module.startswith("opmatrix.ops.") else module,
        sources=_places(case.sources),
        suites=case.suites,
        pinned=case.pinned,
        target=case.declared.spelling,
        resolved=str(planned.resolved.target),
        arch=planned.resolved.arch,
        needs=tuple(sorted(planned.resolved.needs)),
        requires=tuple(tuple(sorted(each.requires | kernel.requires)) for each in case.conditions),
        kernel=_places([kernel.where])[0],
        inexact=kernel.inexact,
        checks=planned.checks,
        known=tuple(
            StoredKnownFailure(
                check=each.check,
                reason=each.reason,
                where=_places([each.where])[0],
                match=each.match,
                flaky_until=each.flaky_until,
            )
            for each in planned.known
        ),
        folder=folder,
        entry=entry,
    )


def _places(locations: Sequence[Location]) -> tuple[Place, ...]:
    return tuple(Place(source=each.source, line=each.line) for each in locations)
