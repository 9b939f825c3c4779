"""A worker that compiles kernels for their machine code, and launches none."""

import importlib

from opmatrix.api.code import MachineCode, Reuse
from opmatrix.api.registry import REGISTRY
from opmatrix.api.session import Source, Unsupported, WrongSignature
from opmatrix.backends.tvm.reuse.kernels import load
from opmatrix.base.checks import Check, Finding
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.planning.plan import Implementation
from opmatrix.running.job import Answer

_BACKEND = "opmatrix.backends.tvm.machine_code"


def prepare(project: Project, implementation: Implementation) -> None:
    # The kernel's file comes first, since it may choose which build of TVM is imported.
    load(project, implementation.module)
    load(project, implementation.operator_module)
    importlib.import_module(_BACKEND)


def read(
    implementation: Implementation, params: str, resolved: Resolved, digest: bool, assembly: bool
) -> MachineCode | Answer:
    """An `Answer` says why there is no code."""
    key = implementation.key
    source = Source(
        key.op,
        REGISTRY.kernels[key].function,
        REGISTRY.operators[key.op].params.model_validate_json(params),
        resolved,
        maybe_cpu_only=implementation.maybe_cpu_only,
        reuse=Reuse(),
    )
    try:
        code: MachineCode = importlib.import_module(_BACKEND).read(source, digest, assembly)
    except WrongSignature as error:
        return Answer((Finding(Check.SIGNATURE, str(error)),))
    except Unsupported as error:
        return Answer(declined=str(error) or "the kernel declines the workload")
    return code
