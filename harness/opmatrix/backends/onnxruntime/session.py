"""Runs a kernel's ONNX model on one execution provider, with the fenced buffers bound to it."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import onnxruntime

from opmatrix import Broken, Built, Poisoned, Session, Source, Unsupported, WrongSignature
from opmatrix.backends.onnxruntime.models import GraphBuilder, as_model, checked_names, element_type
from opmatrix.backends.onnxruntime.providers import short_name, why_absent
from opmatrix.toolkit import Array, arguments_of, foreign_modules, imported_packages

_CPU = "CPUExecutionProvider"
_STRICT = {"CUDAExecutionProvider": {"use_tf32": "0"}}
_LOG_ONLY_ERRORS = 3
# ONNX Runtime's errors for a node that has no kernel, and for one that the provider has left to the CPU.
_REFUSAL = re.compile(r"NOT_IMPLEMENTED : (.*)|(This session contains graph nodes that are assigned to .*)")
# Its errors for an output whose real shape, which a model need not state, differs from the bound buffer's.
_WRONG_SHAPE = re.compile(
    r"(?i)(shape verification failed|The output OrtValue provided|invalid (dimensions|rank) for output).*"
)


class OnnxRuntimeSession(Session):
    def __init__(self, provider: str, threads: int) -> None:
        available = onnxruntime.get_available_providers()
        if cause := why_absent(provider, available):
            raise Broken(cause)
        self._provider = next(each for each in available if short_name(each) == provider)
        self._threads = threads
        self._session: onnxruntime.InferenceSession
        """The last case's session, which is reused when that case is built again for a condition."""
        self.conditions = ("unaligned", "in_place", "threads") if self._provider == _CPU else ()
        if self._provider != _CPU:
            self._try_provider()

    def libraries(self) -> Mapping[str, str]:
        return {"onnxruntime": onnxruntime.__version__, **(imported_packages() if foreign_modules() else {})}

    def build(self, source: Source) -> Built:
        model = as_model(source.call(GraphBuilder(source.params)))
        source.keep("model.onnx", model.SerializeToString)
        names, tensors = checked_names(model, source.params), arguments_of(source.params).values()
        nodes = ""
        if not source.condition:
            self._session, nodes = self._prepare(model, source)
        session = self._load(model, self._options(source.threads)) if source.threads else self._session

        def launch(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
            # A provider with memory of its own copies an input as it is bound, so each launch binds anew.
            binding = session.io_binding()
            try:
                binders = [binding.bind_input] * len(inputs) + [binding.bind_output] * len(outputs)
                for bind, name, tensor, array in zip(
                    binders, names, tensors, [*inputs, *outputs], strict=True
                ):
                    bind(name, "cpu", 0, element_type(tensor.dtype), tensor.shape, array.ctypes.data)
                binding.synchronize_inputs()
                session.run_with_iobinding(binding)
                binding.synchronize_outputs()
            except Exception as error:
                if wrong := _WRONG_SHAPE.search(" ".join(str(error).split())):
                    raise WrongSignature(f"the model's output has the wrong shape: {wrong[0]}") from None
                self._raise_refusal(error, source)
                if self._provider != _CPU:
                    raise Poisoned(f"{error}\nThe device may be lost, so the worker is replaced.") from None
                raise

        return Built(launch, ": ".join(filter(None, [self._provider, nodes])))

    def _prepare(self, model: onnx.ModelProto, source: Source) -> tuple[onnxruntime.InferenceSession, str]:
        """Return the model's session and, on the CPU, the nodes that are left after optimisation."""
        options = self._options()
        try:
            if self._provider != _CPU:  # a provider that compiles its nodes can't save them
                options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
                return self._load(model, options), ""
            with tempfile.TemporaryDirectory() as folder:
                options.optimized_model_filepath = str(optimized := Path(folder, "optimized.onnx"))
                session = self._load(model, options)
                source.keep(optimized.name, optimized.read_bytes)
                return session, ", ".join(each.op_type for each in onnx.load(optimized).graph.node)
        except Exception as error:
            self._raise_refusal(error, source)
            raise

    def _options(self, threads: int | None = None) -> onnxruntime.SessionOptions:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or self._threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the oracle needs the cores
        options.log_severity_level = _LOG_ONLY_ERRORS
        return options

    def _load(
        self, model: onnx.ModelProto, options: onnxruntime.SessionOptions
    ) -> onnxruntime.InferenceSession:
        providers = [(self._provider, _STRICT.get(self._provider, {}))]
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers, enable_fallback=False
        )

    def _try_provider(self) -> None:
        """Raise `Broken` unless the provider starts.

        ONNX Runtime only warns of a provider whose libraries don't load, and goes on without it. Every node
        would then be left to the CPU, and so every case would look unsupported.
        """
        value = onnx.helper.make_tensor_value_info("x", element_type("float32"), [1])
        graph = onnx.helper.make_graph([], "trial", [value], [value])
        model = onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
        try:
            started = self._load(model, self._options()).get_providers()
        except Exception as error:
            raise Broken(f"{self._provider} doesn't start: {error}") from None
        if self._provider not in started:
            raise Broken(f"{self._provider} doesn't start; install the libraries that its warning names")

    def _raise_refusal(self, error: Exception, source: Source) -> None:
        """Raise `Unsupported` if the error says that the provider has no kernel for one of the nodes."""
        if refusal := _REFUSAL.search(str(error)):
            words = (refusal[1] or refusal[2]).removesuffix(" with name ''")
            raise Unsupported(f"in {source.params.dtype}, ONNX Runtime says: {words}") from None
