"""What `matrix_requires` can ask of a host: a CPU feature, an architecture, a GPU, or a target."""

from collections.abc import Callable
from dataclasses import dataclass

from opmatrix.api.abilities import ServesTests
from opmatrix.api.installed import all_backends
from opmatrix.api.targets import all_kinds, parse_target
from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.target import Target
from opmatrix.machine.triple import Triple


@dataclass(frozen=True)
class Prerequisite:
    """One argument of `matrix_requires`. The host must have any one of its features, archs and targets."""

    spelling: str
    where: Location
    features: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    targets: tuple[Target, ...] = ()


def parse_prerequisite(spelling: object, where: Location) -> Prerequisite:
    """Reads one argument of `matrix_requires`, in which `|` separates alternatives."""
    if not isinstance(spelling, str) or not all(words := [each.strip() for each in spelling.split("|")]):
        raise InputError(f"matrix_requires takes names such as 'avx2' or 'cuda', not {spelling!r}", where)
    features: list[str] = []
    archs: list[str] = []
    targets: list[Target] = []
    with located(where):
        for word in words:
            if word.lower() == "gpu":
                targets += _any_gpu()
            elif word.startswith("{") or word.split()[0].lower() in all_kinds():
                targets.append(parse_target(word))
            elif cpus.arch_name(word) in cpus.ARCHS:
                archs.append(cpus.arch_name(word))
            elif any(cpus.find_feature(arch, word) for arch in cpus.FEATURES):
                features += cpus.feature_names([word])
            else:
                names = [each.name for known in cpus.FEATURES.values() for each in known]
                valid = [*names, *cpus.ARCHS, *all_kinds(), "gpu"]
                raise InputError(unknown("CPU feature, architecture or target", word, valid))
    return Prerequisite(spelling, where, tuple(features), tuple(archs), tuple(targets))


def unmet(prerequisite: Prerequisite, host: Host, missing: Callable[[Target], str]) -> str:
    """Returns the cause and the remedy if the host doesn't meet a prerequisite, or else an empty string."""
    causes = [lacking({name}, host) for name in prerequisite.features]
    causes += [wrong_machine(Triple(arch, host.os), host) for arch in prerequisite.archs]
    with located(prerequisite.where):
        for target in prerequisite.targets:
            if all(causes):
                cause = missing(target)
                causes.append(cause and f"needs {target}: {cause}")
    if not all(causes):
        return ""
    if len(causes) == 1:
        return causes[0]
    wanted = (
        "a GPU that a test can use"
        if prerequisite.targets == _any_gpu()
        else f"one of {prerequisite.spelling}"
    )
    hidden = " (OPMATRIX_DISABLE_FEATURES applies)" if set(prerequisite.features) & set(host.hidden) else ""
    return f"needs {wanted}, and this host has none{hidden}; use a machine that has one"


def _any_gpu() -> tuple[Target, ...]:
    classes = (each.backend for each in all_backends().values())
    return tuple(Target(kind) for each in classes if issubclass(each, ServesTests) for kind in each.gpu_kinds)
