"""Compiles a plan's kernels, and writes them as a bundle."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from opmatrix.base.errors import InputError, Location
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project, python_files
from opmatrix.planning.bundle.archive import MANIFEST, PROJECT, runtime_folder
from opmatrix.planning.bundle.manifest import FORMAT_VERSION, LeftOut, Manifest, StoredCase, StoredKernel
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.results.verdict import decide
from opmatrix.running.runner import Runner


@dataclass
class Packing:
    packed: Counter[str] = field(default_factory=Counter)
    """The number of cases that were packed, by target."""
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The number of cases that were left out, by target and reason."""
    failures: list[str] = field(default_factory=list)


def pack(
    plan: Plan, project: Project, runner: Runner, path: Path, progress: Callable[[int, int], None]
) -> Packing:
    """Write a plan's bundle. Nothing is written if a kernel fails to build, or a given target has none."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            with ZipFile(draft := Path(folder, "draft"), "w", ZIP_DEFLATED) as archive:
                packer = _Packer(archive, runner, plan.operator_modules)
                for index, planned in enumerate(plan.cases):
                    progress(index, len(plan.cases))
                    packer.add(planned)
                progress(len(plan.cases), len(plan.cases))
                packer.finish(plan, project)
            if not packer.packing.failures:
                draft.replace(path)
    except OSError as error:
        raise InputError(f"can't be written: {error.strerror}", Location(str(path))) from None
    return packer.packing


class _Packer:
    def __init__(self, archive: ZipFile, runner: Runner, modules: Mapping[str, str]) -> None:
        self._archive, self._runner, self._modules = archive, runner, modules
        self.packing = Packing()
        self._cases: list[StoredCase] = []
        self._code: dict[str, tuple[str, str] | LeftOut] = {}
        """The folder and the entry function of each case's kernel, or why it has none, by case id."""
        self._libraries: dict[str, str] = {}
        self._runtimes: set[str] = set()

    def add(self, planned: PlannedCase) -> None:
        case = planned.case
        code = self._code[case.id] = (
            self._code[planned.stand_in] if planned.stand_in else self._build(planned)
        )
        if isinstance(code, LeftOut):
            self.packing.left_out[case.declared.spelling, code.reason] += 1
        else:
            self.packing.packed[case.declared.spelling] += 1
        kernel = code if isinstance(code, LeftOut) else _stored_kernel(planned, *code)
        self._cases.append(_stored_case(planned, self._modules[case.workload.op], kernel))

    def finish(self, plan: Plan, project: Project) -> None:
        packed = {name for name, code in self._code.items() if not isinstance(code, LeftOut)}
        unmet = [each.spelling for each in plan.requirements if not each.ids & packed]
        if not self.packing.failures and (unmet or not packed):
            self.packing.failures = [f"no case of {each} can be packed" for each in unmet or ["the plan"]]
        manifest = Manifest(
            version=FORMAT_VERSION, mode=plan.mode, libraries=self._libraries, cases=tuple(self._cases)
        )
        self._archive.writestr(MANIFEST, manifest.to_json())
        if any(each.operator_module for each in self._cases):
            for file in python_files(project.ops):
                self._archive.writestr(f"{PROJECT}/{file.relative_to(project.ops.parent)}", file.read_bytes())

    def _build(self, planned: PlannedCase) -> tuple[str, str] | LeftOut:
        if not planned.status.active:
            unsupported = planned.status is Outcome.UNSUPPORTED
            return LeftOut(status="unsupported" if unsupported else "unavailable", reason=planned.reason)
        place = runtime_folder(planned.resolved)
        execution, code, runtime = self._runner.export(planned, with_runtime=place not in self._runtimes)
        verdict = decide(execution, planned.known, date.today())
        if verdict.outcome is Outcome.FAILED:
            self.packing.failures += [f"{planned.case.id}: {each.summary}" for each in verdict.findings]
        if execution.declined:
            return LeftOut(status="unsupported", reason=execution.declined)
        if code is None:
            known = ", a known failure" if verdict.excuses else ""
            return LeftOut(status="unavailable", reason=f"it doesn't build{known}")
        folder = f"kernels/{self.packing.packed.total()}"
        for prefix, files in ((folder, code.files), (place, runtime)):
            for name, content in files.items():
                self._archive.writestr(f"{prefix}/{name}", content)
        self._runtimes.add(place)
        self._libraries |= execution.libraries
        return folder, code.entry


def _stored_case(planned: PlannedCase, module: str, kernel: StoredKernel | LeftOut) -> StoredCase:
    case = planned.case
    return StoredCase(
        matrix=case.matrix,
        name=case.name,
        op=case.workload.op,
        params=json.loads(case.workload.params),
        operator_module="" if module.startswith("opmatrix.ops.") else module,
        sources=case.sources,
        suites=case.suites,
        pinned=case.pinned,
        target=case.declared.spelling,
        resolved=str(planned.resolved.target),
        arch=planned.resolved.arch,
        kernel=kernel,
    )


def _stored_kernel(planned: PlannedCase, folder: str, entry: str) -> StoredKernel:
    kernel = planned.kernel
    return StoredKernel(
        needs=tuple(sorted(planned.resolved.needs)),
        requires=tuple(tuple(sorted(each.requires | kernel.requires)) for each in planned.case.conditions),
        where=kernel.where,
        inexact=kernel.inexact,
        checks=planned.checks,
        known=planned.known,
        folder=folder,
        entry=entry,
        numerics=planned.numerics,
    )
