"""Resolves `llvm` targets by LLVM's own tables."""

from dataclasses import replace

from opmatrix import Host, InputError, Resolved, Target
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.toolkit import (
    FEATURES,
    Triple,
    find_feature,
    lacking,
    nearest,
    parse_triple,
    unknown,
    wrong_machine,
)

_DEVICES = {"cpu": (), "arm_cpu": ("aarch64", "arm"), "riscv_cpu": ("riscv64", "riscv32")}
_KEYS_OF_AN_ARCHITECTURE = {"x86", *_DEVICES}
_BASELINE_CPUS = {"generic", "x86-64"}
# If a target has no triple, and its CPU or feature isn't of the host's architecture, these are searched.
_SEARCHED_ARCHS = ("x86_64", "aarch64", "arm", "riscv64", "powerpc64le")


def resolve_llvm(target: Target, host: Host, toolchain: Toolchain) -> Resolved:
    triple = _triple(target, host, toolchain)
    name = str(triple)
    cpu, attributes = target.text("mcpu"), _attributes(target, triple, toolchain)
    asked_for = {word[1:] for word in attributes if word[0] == "+"}
    unavailable = wrong_machine(triple, host)
    if cpu == "native" and not unavailable:
        cpu, corrections = _native(name, host, toolchain)
        attributes = corrections + attributes
    if cpu in _BASELINE_CPUS:
        cpu = ""
    enabled = toolchain.features(name, "" if cpu == "native" else cpu, attributes)
    if triple.arch == "x86_64" and "64bit" not in enabled:
        raise InputError(f"{cpu or 'this'} is no 64-bit CPU, and LLVM would abort on it")
    if cpu != "native" and enabled == toolchain.features(name, cpu):
        attributes = ()
    needs = frozenset(
        feature.name
        for feature in FEATURES.get(triple.arch, ())
        if feature.llvm in enabled and (feature.llvm in asked_for or not feature.on_request)
    )
    # -device, -model and the usual keys only hint at what the triple now says. Kernels don't see
    # them, so two targets that differ in nothing else can't give different code.
    keys = tuple(key for key in target.words("keys") if key not in _KEYS_OF_AN_ARCHITECTURE)
    resolved = target.updated(mtriple=name, mcpu=cpu, mattr=attributes, device="", model="", keys=keys)
    if not unavailable and triple.arch not in FEATURES and (cpu or attributes):
        unavailable = f"opmatrix can't read the CPU features of {triple.arch}; drop -mcpu and -mattr"
    return Resolved(
        target=resolved,
        arch=triple.arch,
        needs=needs,
        identity=str(resolved.updated(mattr=tuple(sorted(enabled)))),
        unavailable=unavailable or lacking(needs, host),
        portable=triple == Triple(triple.arch, "linux", triple.environment and "gnu")
        and triple.arch in FEATURES
        and cpu != "native",
        processor=(triple.arch, triple.os, target.text("jit") or "orcjit"),
    )


def _triple(target: Target, host: Host, toolchain: Toolchain) -> Triple:
    """Return the target's own triple, or else that of the first architecture with its CPU and features."""
    device = target.text("device") or next((key for key in target.words("keys") if key in _DEVICES), "cpu")
    if device not in _DEVICES:
        raise InputError(unknown("device", device, _DEVICES, "llvm"))
    for key in target.words("keys"):  # any key is allowed, but this one would run as the host's code
        if key not in _DEVICES and nearest(key, _DEVICES, cutoff=0.85):
            raise InputError(unknown("key", key, _DEVICES, "llvm"))
    built = toolchain.description.archs
    if spelled := target.text("mtriple"):
        given = parse_triple(spelled)
        if given.arch not in built:
            raise InputError(unknown("architecture", given.machine, built, "this TVM's LLVM"))
        if _DEVICES[device] and given.arch not in _DEVICES[device]:
            raise InputError(f"-device={device} contradicts -mtriple={spelled}")
        candidates = [replace(given, os=given.os or host.os)]
    else:
        archs = sorted(
            _DEVICES[device] or {host.arch: 0, **dict.fromkeys(_SEARCHED_ARCHS)}, key=host.arch.__ne__
        )
        candidates = [Triple(arch, host.os) for arch in archs if arch in built]
        if not candidates:
            raise InputError(f"this TVM's LLVM was built without {archs[0]}")

    cpu = target.text("mcpu")
    if cpu not in {"", "native"}:
        having = [triple for triple in candidates if toolchain.is_cpu(str(triple), cpu)]
        if not having:
            valid = ["native", *(name for triple in candidates for name in toolchain.cpus(str(triple)))]
            raise InputError(unknown("CPU", cpu, valid, _only(candidates)))
        candidates = having
    for word in target.words("mattr"):
        having = [triple for triple in candidates if _llvm_name(word[1:], triple, toolchain)]
        if not having:
            valid = [name for triple in candidates for name in toolchain.all_features(str(triple))]
            raise InputError(unknown("CPU feature", word[1:], valid, _only(candidates)))
        candidates = having
    return candidates[0]


def _only(candidates: list[Triple]) -> str:
    return candidates[0].arch if len(candidates) == 1 else ""


def _llvm_name(spelling: str, triple: Triple, toolchain: Toolchain) -> str | None:
    """Return LLVM's name for a feature, which users may spell as Linux and GCC do: `+avx512_bf16`, `+fp`."""
    feature = find_feature(triple.arch, spelling)
    names = [spelling, *([feature.llvm] if feature else [])]
    return next((name for name in names if toolchain.is_feature(str(triple), name)), None)


def _attributes(target: Target, triple: Triple, toolchain: Toolchain) -> tuple[str, ...]:
    return tuple(f"{word[0]}{_llvm_name(word[1:], triple, toolchain)}" for word in target.words("mattr"))


def _native(triple: str, host: Host, toolchain: Toolchain) -> tuple[str, tuple[str, ...]]:
    """Return LLVM's model of the host's CPU, and the attributes that correct it to the real features."""
    cpu = host.llvm_cpu if host.llvm_cpu and toolchain.is_cpu(triple, host.llvm_cpu) else ""
    modelled = toolchain.features(triple, cpu)
    added, removed = [], []
    for feature in FEATURES.get(host.arch, ()):
        if feature.llvm in modelled and feature.name not in host.features:
            removed.append(f"-{feature.llvm}")
        elif feature.llvm not in modelled and feature.name in host.features and not feature.on_request:
            added += [f"+{feature.llvm}"] if toolchain.is_feature(triple, feature.llvm) else []
    return cpu, (*sorted(added), *sorted(removed))
