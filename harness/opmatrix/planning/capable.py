"""Says why another machine can't carry out a plan that was made for this one."""

from collections.abc import Iterator

from opmatrix.backends.tvm.targets.gpu import no_gpu_for, old_driver
from opmatrix.machine.host import TVM_CUDART, Host
from opmatrix.machine.needs import lacking
from opmatrix.planning.plan import Plan, PlannedCase, Status

_LIBRARIES = {
    "llvm": ("tvm", "llvm"),
    "emulated": ("tvm", "llvm"),
    "cuda": ("tvm", "llvm", "nvcc"),
    "opencl": ("tvm", "llvm", "pyopencl", "opencl"),
    "mkl": ("mkl",),
    "onednn": ("onednn",),
}
# Targets were resolved, and known failures chosen, by these.
_IN_ONE_VERSION = {"tvm", "llvm"}


def shortcomings(plan: Plan, host: Host) -> list[str]:
    """A duplicate counts, since a filter may make it run."""
    if (host.os, host.arch) != (plan.host.os, plan.host.arch):
        return [f"it is {host.os} {host.arch}, and the plan is for {plan.host.os} {plan.host.arch}"]
    alike = {
        (each.resolved, each.kernel.requires, each.case.conditions): each
        for each in plan.cases
        if each.status.active or each.status is Status.DUPLICATE
    }
    causes = (
        f"{each.case.declared.spelling}: {cause}"
        for each in alike.values()
        for cause in _lacks(each, plan.host, host)
        if cause
    )
    return list(dict.fromkeys(causes))


def _lacks(planned: PlannedCase, planned_for: Host, host: Host) -> Iterator[str]:
    resolved = planned.resolved
    if not resolved.emulator:
        needs = resolved.needs | planned.kernel.requires
        yield min((lacking(needs | each.requires, host) for each in planned.case.conditions), key=len)
    if resolved.target.kind == "cuda" and not resolved.compile_only:
        arch, nvcc = resolved.target.text("arch"), "" if resolved.packed else host.libraries.get("nvcc", "")
        runtime = host.libraries.get(TVM_CUDART, "")
        yield no_gpu_for(arch, host, "use one that has") or old_driver(arch, host, runtime, nvcc)
    for name in (*_LIBRARIES.get(resolved.backend, ()), *resolved.emulator[:1]):
        had, wanted = host.libraries.get(name), planned_for.libraries.get(name)
        if had is None:
            yield f"{name} isn't installed"
        elif name in _IN_ONE_VERSION and had != wanted:
            yield f"its {name} is {had}, and the plan was made with {wanted}"
