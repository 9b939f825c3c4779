"""Puts questions to `probe` in a worker, and caches its answers."""

import importlib.util
import json
import os
import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from opmatrix import InputError
from opmatrix.backends.tvm.toolchain.files import tvm_files
from opmatrix.backends.tvm.toolchain.version import OLDEST_TVM, is_too_old, written_version
from opmatrix.toolkit import START_SECONDS, Store, Worker, WorkerError, detect_cpu, key_of, stamp, withholding

WITHOUT_TORCH = withholding("torch", "tvm_ffi", "tvm.relax.base_py_module")
"""Hides PyTorch from two modules that import it if they can. The import takes over a second, and brings
PyTorch's OpenMP runtime and oneDNN into a worker that is meant to hold one library."""


@dataclass(frozen=True)
class TvmDescription:
    tvm: str
    llvm: str
    """LLVM's major version, or "" for a TVM that was built without LLVM."""
    archs: list[str]
    host_cpu: str
    host_features: list[str]
    tags: list[str]
    cuda_runtime: bool
    gpu_api: bool
    """Whether it has the API of 0.27, for which the bundled GPU schedules and the OpenCL backend are written.

    The version can't tell, since a source build of 0.27 may call itself 0.26.dev0.
    """
    options: dict[str, dict[str, str]]
    """For each target kind, its options and their types."""


class Toolchain:
    """Answers from the cache where it can, and otherwise starts one probe that lives until `close`."""

    def __init__(self) -> None:
        self._store = Store()
        self._spec = importlib.util.find_spec("tvm")
        self._probe: Worker | None = None
        self._failure: InputError | None = None

    def close(self) -> None:
        if self._probe is not None:
            self._probe.close()
            self._store.put(self._key, json.dumps(self._answers).encode())

    @property
    def installed(self) -> bool:
        # A source checkout called `tvm` in the working folder is found too, as a package with no origin.
        return self._spec is not None and self._spec.origin is not None

    @cached_property
    def description(self) -> TvmDescription:
        try:
            description = TvmDescription(**self._ask("describe"))
        except InputError:
            self._refuse_old(written_version())  # an old TVM can't answer, or even be imported
            raise
        self._refuse_old(description.tvm)
        return description

    def tag(self, name: str) -> dict[str, object]:
        return dict(self._ask("tag", name))

    def cpus(self, triple: str) -> list[str]:
        return list(self._ask("cpus", triple))

    def is_cpu(self, triple: str, cpu: str) -> bool:
        return bool(self._ask("is_cpu", triple, cpu))

    def features(self, triple: str, cpu: str = "", attributes: Sequence[str] = ()) -> frozenset[str]:
        """Return every feature that LLVM turns on for this CPU and `-mattr`, tuning flags included."""
        return frozenset(self._ask("features", triple, cpu, list(attributes)))

    def is_feature(self, triple: str, name: str) -> bool:
        return name in self.features(triple, "", [f"+{name}"])

    def all_features(self, triple: str) -> list[str]:
        return list(self._ask("all_features", triple))

    def _refuse_old(self, version: str) -> None:
        if is_too_old(version):
            raise InputError(
                f"the TVM at {self._spec and self._spec.origin} is too old: it is {version}, and opmatrix "
                f"needs {OLDEST_TVM} or later; update your build, or run 'pip install --upgrade apache-tvm'"
            ) from None

    def _ask(self, question: str, *arguments: object) -> Any:
        key = json.dumps([question, *arguments])
        if key not in self._answers:
            if self._failure:
                raise self._failure
            self._probe = self._probe or Worker(
                "opmatrix.backends.tvm.toolchain.probe",
                python_path=sys.path,
                environment={"OPENBLAS_NUM_THREADS": "1", **WITHOUT_TORCH},
            )
            try:
                self._answers[key] = self._probe.call(question, *arguments, timeout=5 * START_SECONDS)
            except WorkerError as error:
                origin = self._spec and self._spec.origin
                problem = f"can't describe {arguments[0]}" if arguments else "is installed but doesn't work"
                self._failure = InputError(f"the TVM at {origin} {problem}: {error}")
                raise self._failure from None
        return self._answers[key]

    @cached_property
    def _answers(self) -> dict[str, Any]:
        return dict(json.loads(self._store.get(self._key) or "{}"))

    @cached_property
    def _key(self) -> str:
        """The cache key. It uses the metadata of TVM's files, since hashing them costs more than a miss."""
        stamps = {}
        for path in tvm_files():
            with suppress(OSError):  # a broken link
                stamps[path] = stamp(os.stat(path))  # noqa: PTH116 - a Path for each is slow
        questions = Path(__file__).with_name("probe.py").read_text()
        cpu = detect_cpu()  # a cache that CI restores on another machine must not describe the old one
        return key_of(
            stamps,
            questions,
            platform.machine(),
            cpu.name,
            sorted(cpu.features),
            os.getenv("TVM_USE_RUNTIME_LIB"),
        )
