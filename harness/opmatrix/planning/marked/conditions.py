"""What `matrix_requires` can ask of a host: a CPU feature, an architecture, a GPU, or a target."""

from collections.abc import Callable
from dataclasses import dataclass

from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.spelling import LIBRARY_KINDS, TVM_KINDS, parse_target
from opmatrix.machine.target import Resolved, Target
from opmatrix.machine.triple import Triple

_ANY_GPU = tuple(map(Target, ("cuda", "rocm", "metal", "vulkan", "opencl")))


@dataclass(frozen=True)
class Condition:
    """It holds if the host has any one of these."""

    spelling: str
    where: Location
    features: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()


def parse_condition(spelling: object, where: Location) -> Condition:
    """Alternatives are joined by `|`."""
    if not isinstance(spelling, str) or not all(words := [each.strip() for each in spelling.split("|")]):
        raise InputError(f"matrix_requires takes names such as 'avx2' or 'cuda', not {spelling!r}", where)
    features: list[str] = []
    archs: list[str] = []
    targets: list[Target] = []
    with located(where):
        for word in words:
            if word.lower() == "gpu":
                targets += _ANY_GPU
            elif word.startswith("{") or word.split()[0].lower() in TVM_KINDS + LIBRARY_KINDS:
                targets.append(parse_target(word))
            elif cpus.arch_name(word) in cpus.ARCHS:
                archs.append(cpus.arch_name(word))
            elif any(cpus.find_feature(arch, word) for arch in cpus.FEATURES):
                features += cpus.feature_names([word])
            else:
                names = [each.name for known in cpus.FEATURES.values() for each in known]
                valid = [*names, *cpus.ARCHS, *TVM_KINDS, "gpu"]
                raise InputError(unknown("CPU feature, architecture or target", word, valid))
    return Condition(spelling, where, tuple(features), tuple(archs), tuple(targets))


def unmet(condition: Condition, host: Host, resolve: Callable[[Target], Resolved]) -> str:
    """The cause and the remedy, if it doesn't hold."""
    causes = [lacking({name}, host) for name in condition.features]
    causes += [wrong_machine(Triple(arch, host.os), host) for arch in condition.archs]
    with located(condition.where):
        for target in condition.targets:
            if all(causes):
                cause = resolve(target).unavailable
                causes.append(cause and f"needs {target}: {cause}")
    if not all(causes):
        return ""
    if len(causes) == 1:
        return causes[0]
    wanted = "a GPU that TVM can use" if condition.targets == _ANY_GPU else f"one of {condition.spelling}"
    hidden = " (OPMATRIX_DISABLE_FEATURES applies)" if set(condition.features) & set(host.hidden) else ""
    return f"needs {wanted}, and this host has none{hidden}; use a machine that has one"
