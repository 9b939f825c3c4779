"""Plans a bundle's cases for this host."""

import importlib.util
import json
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY, KernelKey
from opmatrix.backends.tvm.targets.gpu import no_gpu_for, old_driver
from opmatrix.base.checks import KnownFailure
from opmatrix.base.errors import InputError, Location, suggestion, unknown
from opmatrix.base.project import Project
from opmatrix.machine.detect import open_host
from opmatrix.machine.host import TVM_CUDART, Host
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.nvidia import runtime_version
from opmatrix.machine.spelling import parse_target
from opmatrix.machine.target import Packed, Resolved
from opmatrix.machine.triple import Triple
from opmatrix.matrix import workloads
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Case, Condition, matrix_id
from opmatrix.planning import require
from opmatrix.planning.bundle.archive import Archive, runtime_folder
from opmatrix.planning.bundle.manifest import LeftOut, Place, StoredCase, StoredKernel
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.fit import Fit, best_fit
from opmatrix.planning.plan import Implementation, Mode, Plan, PlannedCase, Status, activity
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import NO_TVM_FFI
from opmatrix.planning.select import refuse_too_big
from opmatrix.planning.shard import take_shard
from opmatrix.planning.worker.stage import fit_for


def plan_bundle(project: Project, request: Request, path: Path) -> Plan:
    """`project` is the bundle's own. Only its operators' files are imported: its kernels' may need TVM."""
    with closing(Archive(path)) as archive, open_host() as (host, _):
        manifest = archive.manifest
        if request.mode is Mode.FAST and manifest.mode != Mode.FAST:
            raise InputError("the bundle holds full mode; make one with --fast", Location(str(path)))
        own = {each.operator_module for each in manifest.cases} - {""}
        for module in [
            name for name in find_modules(project) if name.startswith("opmatrix.ops") or name in own
        ]:
            load(project, module)
        fit = fit_for(host, request)
        equipped = _with_packed_cuda(host, archive)
        planned = [_planned(each, path, equipped, fit) for each in manifest.cases]
        places = [
            (runtime_folder(each.resolved), it.folder) for each in planned if (it := each.resolved.packed)
        ]
        for folder in {each for pair in places for each in pair}:
            archive.files(folder)  # damage is bad input, not a failed case
    targets = [declare(each, Location(f"{request.option_prefix}target")) for each in request.targets]
    demanded = [declare(each, Location(f"{request.option_prefix}require")) for each in request.required]
    given = [require.given_target(each, planned) for each in targets]
    planned = [
        each for each in _named(planned, request) if not given or any(each.case.id in it.ids for it in given)
    ]
    if not planned:
        raise InputError("the options leave none of the bundle's cases", Location(str(path)))
    planned = dedupe(planned)
    requirements = (
        *given,
        *(replace(require.given_target(each, planned), explicit=True) for each in demanded),
        *(require.named_case(each) for each in planned if each.case.id in request.ids),
    )
    whole = Plan(host, Mode(manifest.mode), tuple(planned), {}, requirements, {})
    cases = [each.case for each in planned]
    made = take_shard(whole, cases, request.shard, durations={})
    refuse_too_big(made.cases, host, request.workers)
    return made


def _with_packed_cuda(host: Host, archive: Archive) -> Host:
    """The host's driver must suit the bundle's nvcc and runtime, whatever is installed here."""
    versions = {"nvcc": archive.manifest.libraries.get("nvcc", ""), TVM_CUDART: ""}
    with suppress(InputError):  # it has no CUDA kernels for this architecture
        versions[TVM_CUDART] = runtime_version(b"".join(archive.files(f"runtime/cuda-{host.arch}").values()))
    return replace(host, libraries=host.libraries | versions)


def _named(cases: Sequence[PlannedCase], request: Request) -> list[PlannedCase]:
    """`--matrix` and node ids narrow a bundle."""
    wanted = {*request.ids, *(matrix_id(Path(each).stem) for each in request.matrices if each != "all")}
    names = {name for each in cases for name in (each.case.id, matrix_id(each.case.matrix))}
    for name in sorted(wanted - names):
        raise InputError(f"the bundle has no {name}; {suggestion(name, names)}")
    return [each for each in cases if not wanted or wanted & {each.case.id, matrix_id(each.case.matrix)}]


def _planned(stored: StoredCase, path: Path, host: Host, fit: Fit) -> PlannedCase:
    where = Location(str(path))
    if not (operator := REGISTRY.operators.get(stored.op)):
        raise InputError(f"{unknown('operator', stored.op, REGISTRY.operators)} (upgrade opmatrix)", where)
    kernel = stored.kernel
    requires = [frozenset(each) for each in kernel.requires] if isinstance(kernel, StoredKernel) else []
    case = Case(
        stored.matrix,
        stored.name,
        workloads.describe(operator, operator.params.model_validate_json(json.dumps(stored.params))),
        declare(stored.target, where),
        tuple(map(_location, stored.sources)),
        stored.suites,
        stored.pinned,
        tuple(Condition(each, ()) for each in requires),
        excuses=(),
    )
    resolved = Resolved(parse_target(stored.resolved), stored.arch)
    if isinstance(kernel, LeftOut):
        return PlannedCase(case, resolved, Status(kernel.status), f"left out of the bundle: {kernel.reason}")
    resolved = best_fit(fit, _on_host(resolved, kernel, path, host), requires)
    if resolved.unavailable:
        return PlannedCase(case, resolved, Status.UNAVAILABLE, resolved.unavailable)
    implementation = Implementation(
        KernelKey(stored.op, "packed"),
        "",
        operator.origin.module,
        _location(kernel.where),
        inexact=kernel.inexact,
    )
    known = tuple(
        KnownFailure(
            each.check, each.reason, _location(each.where), each.match, each.flaky_until, within=each.within
        )
        for each in kernel.known
    )
    return PlannedCase(case, resolved, *activity(resolved), implementation, known, kernel.checks)


def _on_host(resolved: Resolved, kernel: StoredKernel, path: Path, host: Host) -> Resolved:
    target, needs = resolved.target, frozenset(kernel.needs)
    cause = wrong_machine(Triple(resolved.arch, "linux"), host) or lacking(needs, host)
    if target.kind == "cuda":
        no_ffi = "" if importlib.util.find_spec("tvm_ffi") else NO_TVM_FFI
        cause = cause or no_gpu_for(target.text("arch"), host, remedy="run the bundle on one") or no_ffi
        versions = host.libraries[TVM_CUDART], host.libraries["nvcc"]
        cause = cause or old_driver(target.text("arch"), host, *versions)
    return replace(
        resolved,
        backend="packed",
        needs=needs,
        identity=kernel.folder,
        unavailable=cause,
        portable=target.kind == "llvm",
        packed=Packed(str(path), kernel.folder, kernel.entry),
    )


def _location(place: Place) -> Location:
    return Location(place.source, place.line)
