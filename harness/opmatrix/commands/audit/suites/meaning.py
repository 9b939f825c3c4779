"""Works out what a target's string made TVM do on a host, which may differ from how opmatrix reads it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from opmatrix.backends.tvm.targets.cpu import resolve_llvm
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError
from opmatrix.commands.audit.suites import hardware, spelling
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.profiles import PROFILES
from opmatrix.machine.target import Target
from opmatrix.machine.triple import Triple, parse_triple

_ARCHITECTURE_KEYS = {"cpu", "x86", "arm_cpu", "riscv_cpu"}
_BASELINES = {"generic", "x86-64"}
_BASELINE_FEATURES = {"sse2", "fp", "neon"}


@dataclass(frozen=True)
class Meaning:
    identity: str
    """A string that is equal for targets with the same instruction set, libraries and options."""
    ignored: tuple[str, ...] = ()
    """The options that LLVM ignored, because this architecture doesn't have them."""


@dataclass
class SuiteTargetResolver:
    toolchain: Toolchain
    hosts: Mapping[str, Host]
    notes: dict[str, None] = field(default_factory=dict)
    _known: dict[tuple[str, str], Meaning] = field(default_factory=dict)

    def of(self, text: str, name: str) -> Meaning:
        if (text, name) not in self._known:
            try:
                meaning = self._meaning(spelling.parse(text), self.hosts[name])
            except InputError as error:
                self.notes[f"{text!r} is compared only by its spelling: {error.message}"] = None
                meaning = Meaning(" ".join(text.split()))
            self._known[text, name] = meaning
        return self._known[text, name]

    def newest_feature(self, text: str) -> str:
        """Return the feature that a mark should require, such as `avx512_vnni` for Cascade Lake, or ""."""
        with suppress(InputError):
            target = spelling.untagged(spelling.parse(text))
            if target.kind == "llvm" and self.toolchain.installed and self.toolchain.description.llvm:
                resolved = resolve_llvm(target, PROFILES["x86-avx2"], self.toolchain)
                known = [each.name for each in cpus.FEATURES.get(resolved.arch, ())]
                beyond = [name for name in known if name in resolved.needs - _BASELINE_FEATURES]
                return "".join(beyond[-1:])
        return ""

    def _meaning(self, target: Target, host: Host) -> Meaning:
        # -model only looked up tuned parameters. -libs stays: old TVM did call the library.
        target = target.updated(model="")
        if target.kind == "cuda" and not target.text("arch"):
            target = target.updated(arch=next((gpu.arch for gpu in host.gpus if gpu.kind == "cuda"), ""))
        if target.kind != "llvm":
            return Meaning(str(target))
        triple = parse_triple(target.text("mtriple")) if target.text("mtriple") else Triple(host.arch)
        triple = replace(triple, os=triple.os or host.os)
        keys = spelling.keys_of(target) - _ARCHITECTURE_KEYS
        cpu = "" if target.text("mcpu") in _BASELINES else target.text("mcpu")
        target = target.updated(mtriple=str(triple), mcpu=cpu, device="", keys=())
        meaning = (
            self._by_llvm(target, triple, host) if cpu or target.words("mattr") else Meaning(str(target))
        )
        return replace(meaning, identity=" ".join((meaning.identity, *sorted(keys))))

    def _by_llvm(self, target: Target, triple: Triple, host: Host) -> Meaning:
        cpu, attributes, name = target.text("mcpu"), target.words("mattr"), str(triple)
        tables = self._has_tables(triple)
        if tables:
            # TVM gives LLVM the names as they are, and `native` is no CPU to LLVM.
            known_cpu = bool(cpu) and cpu != "native" and self.toolchain.is_cpu(name, cpu)
            known = tuple(word for word in attributes if self.toolchain.is_feature(name, word[1:]))
        else:
            known_cpu = cpu != "native" and not _foreign(hardware.arch_of(cpu, []), triple)
            known = tuple(w for w in attributes if not _foreign(hardware.arch_of("", [w[1:]]), triple))
        ignored = [f"-mcpu={cpu}"] if cpu and not known_cpu else []
        ignored += [f"-mattr={word}" for word in attributes if word not in known]
        target = target.updated(mcpu=cpu if known_cpu else "", mattr=known)
        if tables and (known_cpu or known):
            resolved = resolve_llvm(target, host, self.toolchain)
            plain = not (resolved.target.text("mcpu") or resolved.target.words("mattr"))
            return Meaning(str(resolved.target) if plain else resolved.identity, tuple(ignored))
        return Meaning(str(target), tuple(ignored))

    def _has_tables(self, triple: Triple) -> bool:
        try:
            if self.toolchain.installed and self.toolchain.description.llvm:
                return triple.arch in self.toolchain.description.archs
            cause = "this TVM has no LLVM" if self.toolchain.installed else "TVM isn't installed"
        except InputError as error:
            cause = error.message
        self.notes[f"{cause}, so -mcpu and -mattr are compared by name, not by their features"] = None
        return False


def _foreign(arch: str, triple: Triple) -> bool:
    return bool(arch) and triple.arch in cpus.FEATURES and arch != triple.arch
