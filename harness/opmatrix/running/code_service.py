"""A worker that compiles kernels so that the audit can read their machine code. It launches none."""

from dataclasses import replace

from opmatrix.api.code import MachineCode
from opmatrix.api.session import Unsupported, WrongSignature
from opmatrix.base.checks import Check, Finding
from opmatrix.base.project import Project
from opmatrix.machine.target import Resolved
from opmatrix.planning.plan import Implementation
from opmatrix.running.messages import Answer
from opmatrix.running.sessions import load, session_for, source_of


def prepare(project: Project, implementation: Implementation, resolved: Resolved) -> None:
    # The kernel's file comes first, since it may choose which build of a compiler is imported.
    for module in filter(None, (implementation.module, implementation.operator_module, resolved.module)):
        load(project, module)


def read(
    implementation: Implementation, params: str, resolved: Resolved, digest: bool, assembly: bool
) -> MachineCode | Answer:
    """Return the kernel's code, or an `Answer` that says why there is none."""
    resolved = replace(resolved, compile_only="it is for the audit")
    try:
        source = source_of(implementation, params, resolved, cached=True)
        return session_for(resolved).machine_code(source, digest, assembly)
    except WrongSignature as error:
        return Answer((Finding(Check.SIGNATURE, str(error)),))
    except Unsupported as error:
        return Answer(declined=str(error) or "the kernel declines the workload")
