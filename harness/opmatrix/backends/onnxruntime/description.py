"""Describes `onnxruntime`, with its execution provider."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

import opmatrix
from opmatrix import Cost, Host, InputError, Resolved, Session, Site, Target
from opmatrix.backends.onnxruntime.providers import short_name, why_absent
from opmatrix.toolkit import START_SECONDS, Packages, Worker, WorkerError, import_module

_ON_NVIDIA = {"cuda", "tensorrt"}


class OnnxRuntimeOptions(opmatrix.Options):
    provider: str = "cpu"
    """Any name is accepted, since a vendor's build may have a provider of its own."""

    @classmethod
    def spelled(cls, name: str, values: Sequence[object]) -> tuple[str, str | tuple[str, ...]]:
        name, value = super().spelled(name, values)
        return name, short_name(str(value)) if name == "provider" else value


@opmatrix.backend("onnxruntime")
class OnnxRuntime(opmatrix.Backend):
    title = "ONNX Runtime"
    options = OnnxRuntimeOptions
    libraries = ("onnxruntime", "onnx")
    packages = MappingProxyType(
        {"onnxruntime": Packages(("onnxruntime",), ("onnxruntime-gpu",)), "onnx": Packages(("onnx",))}
    )
    thread_variables = ()
    # Without this, the official builds report each session to Microsoft. They read it on import.
    environment = MappingProxyType({"ORT_DISABLE_TELEMETRY": "1"})

    def find_library(self, name: str) -> str:
        """Read the version from the package, since its distribution may have any of several names."""
        if (
            name == "onnxruntime"
            and super().find_library(name)
            and (spec := importlib.util.find_spec(name))
            and spec.origin
        ):
            stated = re.search(rb'(?m)^__version__ = "(.+)"', Path(spec.origin).read_bytes())
            return stated[1].decode() if stated else spec.origin
        return super().find_library(name)

    def usual_libraries(self, profile: Host) -> Iterable[str]:
        return self.libraries

    def missing(self, options: OnnxRuntimeOptions, host: Host) -> str:
        if options.provider in _ON_NVIDIA and not host.gpu("cuda"):
            return "the host has no NVIDIA GPU; run it on one"
        if options.provider == "coreml" and host.os != "darwin":
            return "Core ML needs macOS; run it on a Mac"
        return super().missing(options, host)

    def resolve(self, target: Target, site: Site) -> Resolved:
        """Check that the installed build has the provider. A profile or a job is assumed to have it."""
        resolved, provider = super().resolve(target, site), OnnxRuntimeOptions.of(target).provider
        if site.assumed or resolved.unavailable or provider == "cpu":
            return resolved
        return replace(resolved, unavailable=why_absent(provider, self._providers))

    def cost(self, target: Target) -> Cost:
        """On an Intel Ice Lake, a small case took 1.3 times as long as oneDNN's, and a large one as long."""
        return Cost(16, widens=True)

    def open(self, resolved: Resolved, threads: int) -> Session:
        import_module("onnxruntime")
        from opmatrix.backends.onnxruntime.session import OnnxRuntimeSession

        return OnnxRuntimeSession(OnnxRuntimeOptions.of(resolved.target).provider, threads)

    @cached_property
    def _providers(self) -> list[str]:
        try:
            with Worker(
                "onnxruntime", python_path=sys.path, environment={**self.environment, **os.environ}
            ) as probe:
                return list(probe.call("get_available_providers", timeout=START_SECONDS))
        except WorkerError as error:
            remedy = "mend it, or run other targets"
            raise InputError(f"ONNX Runtime can't list its providers: {error}; {remedy}") from None
