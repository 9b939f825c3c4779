"""Says whether TVM itself has a target's device and libraries: on this machine, or by a job's promise."""

import sys
from collections.abc import Collection

from opmatrix import Host, InputError, Target
from opmatrix.backends.tvm.toolchain.tables import WITHOUT_TORCH
from opmatrix.toolkit import START_SECONDS, Worker, WorkerError

CPU_KINDS = ("llvm", "c")
_RUNTIMES = {"nvptx": "cuda"}
_LIBRARIES = {"mkldnn": "dnnl", "onednn": "dnnl"}


class Devices:
    """Asks TVM about devices through a probe. No answer is kept on disk, since devices come and go."""

    def __init__(self) -> None:
        self._probe: Worker | None = None
        self._answers: dict[tuple[str, str], bool] = {}

    def close(self) -> None:
        if self._probe:
            self._probe.close()

    def absent(self, target: Target) -> str:
        """Return the cause and the remedy if TVM can't run the target here, and "" otherwise."""
        kind, runtime = target.kind, _RUNTIMES.get(target.kind, target.kind)
        if kind not in CPU_KINDS and not (self.ask("has_codegen", kind) and self.ask("has_device", kind)):
            remedy = f"use a machine with one and its driver, and a TVM built with USE_{runtime.upper()}"
            return f"TVM finds no {runtime} device; {remedy}"
        for name in (_LIBRARIES.get(each, each) for each in target.words("libs")):
            if not self.ask("has_library", name):
                return f"this TVM has no {name} library; build it with one, or drop -libs"
        return ""

    def ask(self, question: str, name: str) -> bool:
        if (question, name) not in self._answers:
            self._probe = self._probe or Worker(
                "opmatrix.backends.tvm.targets.device_probe", python_path=sys.path, environment=WITHOUT_TORCH
            )
            try:
                self._answers[question, name] = self._probe.call(question, name, timeout=5 * START_SECONDS)
            except WorkerError as error:
                raise InputError(
                    f"TVM can't look for {name}: {error}; mend it, or run other targets"
                ) from None
        return self._answers[question, name]


def unpromised(target: Target, host: Host, listed: Collection[Target]) -> str:
    """Say why a job can't be trusted to run a target. It has its host's devices and the `listed` targets."""
    runtime = _RUNTIMES.get(target.kind, target.kind)
    device = target.kind in CPU_KINDS or any(gpu.kind == runtime for gpu in host.gpus)
    libraries = set(target.words("libs"))
    if device and not libraries:
        return ""
    if any(each.kind == target.kind and libraries <= set(each.words("libs")) for each in listed):
        return ""
    return "the job doesn't promise it"
