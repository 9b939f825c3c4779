"""The `library` argument of a oneDNN kernel, with a method for each primitive that the bundled kernels use.

A method takes descriptions of the inputs and then the output, and returns a launch that takes their arrays.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod

from opmatrix import Unsupported
from opmatrix.backends.onednn.graph import Graph, Op
from opmatrix.backends.onednn.primitive import SCALES, Arg, Primitive, any_layout, as_stored, describe_reorder
from opmatrix.backends.onednn.runtime import Handle, Runtime, Unimplemented, dims
from opmatrix.backends.onednn.tensor import StridedTensor

_TRAINING, _INFERENCE = 64, 96
_USE_SCALE, _USE_SHIFT, _RMS_NORM = 0x2, 0x4, 0x20
# dnnl_alg_kind_t
_DIRECT, _DIRECT_DECONVOLUTION, _ACCURATE_SOFTMAX = 0x1, 0xA, 0x30000
_ELTWISE = {"relu": 0x20, "tanh": 0x21, "logistic": 0x29, "exp": 0x2A, "log": 0x2D}
_ELTWISE |= {"gelu_tanh": 0x2B, "swish": 0x2C, "gelu_erf": 0x31}
_LOG_SOFTMAX = 0x30001
_POOLING = {"max": 0x1FF, "avg_include_padding": 0x2FF, "avg_exclude_padding": 0x3FF}
_BINARY = {"add": 0x1FFF0, "mul": 0x1FFF1, "max": 0x1FFF2}
_REDUCTION = {"max": 0x2FFF2, "sum": 0x2FFF4}

_UNARY = Arg.SOURCE, Arg.DESTINATION
_ZERO_POINTS = {Arg.SOURCE: Arg.SOURCE_ZERO_POINT, Arg.WEIGHTS: Arg.WEIGHTS_ZERO_POINT}

Ints = Sequence[int]


class Library:
    tensor = StridedTensor.dense

    def __init__(self, runtime: Runtime, tensors: Sequence[StridedTensor]) -> None:
        self.dll = runtime.dll
        self.tensors = tensors
        """The inputs and then the outputs, with the strides that they will have."""
        self.implementations: list[str] = []
        self._runtime = runtime

    def convolution(
        self,
        tensors: Sequence[StridedTensor],
        stride: Ints,
        dilation: Ints,
        padding: Ints,
        relu: bool = False,
        zero_points: Ints = (0, 0),
    ) -> Primitive:
        """Take the source, the weights, any bias, and the destination. oneDNN picks their layouts."""
        roles, layouts = self._with_bias(tensors)
        arguments = _INFERENCE, _DIRECT, *layouts, dims(stride), *_spacing(dilation, padding)
        attributes = self._relu_after() if relu else None
        return self._make("convolution_forward", roles, tensors, arguments, attributes, zero_points)

    def deconvolution(
        self, tensors: Sequence[StridedTensor], stride: Ints, dilation: Ints, padding: Ints
    ) -> Primitive:
        """Take the tensors of `convolution`. Here too the weights have their output channels first."""
        roles, layouts = self._with_bias(tensors)
        arguments = _INFERENCE, _DIRECT_DECONVOLUTION, *layouts, dims(stride), *_spacing(dilation, padding)
        return self._make("deconvolution_forward", roles, tensors, arguments)

    def convolution_backward_weights(
        self, tensors: Sequence[StridedTensor], stride: Ints, dilation: Ints, padding: Ints
    ) -> Primitive:
        """Take the source, the destination's gradient, and the weights' gradient."""
        runtime, name = self._runtime, "convolution_backward_weights"
        source, destination, weights = (any_layout(runtime, each) for each in tensors)
        problem = _DIRECT, source, weights, None, destination, dims(stride), *_spacing(dilation, padding)
        with self._declining("convolution", tensors[0]):
            forward = self._describe("convolution_forward", _TRAINING, *problem, None)
        roles = Arg.SOURCE, Arg.DESTINATION_GRADIENT, Arg.WEIGHTS_GRADIENT
        return self._make(name, roles, tensors, (*problem, forward))

    def matmul(self, *tensors: StridedTensor, zero_points: Ints = (0, 0)) -> Primitive:
        source, weights, destination = self._stored(tensors)
        roles = Arg.SOURCE, Arg.WEIGHTS, Arg.DESTINATION
        return self._make("matmul", roles, tensors, (source, weights, None, destination), None, zero_points)

    def eltwise(self, algorithm: str, *tensors: StridedTensor, alpha: float = 0.0) -> Primitive:
        arguments = _INFERENCE, _ELTWISE[algorithm], *self._stored(tensors), float(alpha), 0.0
        return self._make("eltwise_forward", _UNARY, tensors, arguments)

    def scaled_matmul(self, *tensors: StridedTensor) -> Primitive:
        """Take the source, the weights, the scales of each, any bias, and the destination.

        Scales have the rank of their tensor, and an extent of 1 along each axis on which they don't vary.
        """
        source, weights, _, _, *bias, destination = self._stored(tensors)
        attributes = self._runtime.create("primitive_attr", "primitive_attr_create")
        for role, scales in zip((Arg.SOURCE, Arg.WEIGHTS), tensors[2:4], strict=True):
            mask = sum(1 << axis for axis, extent in enumerate(scales.shape) if extent > 1)
            self._runtime.call("primitive_attr_set_scales_mask", attributes, role, mask)
        roles = Arg.SOURCE, Arg.WEIGHTS, *SCALES, *[Arg.BIAS] * len(bias), Arg.DESTINATION
        vectors = [StridedTensor.dense([prod(each.shape)], each.dtype) for each in tensors[2:4]]
        arguments = source, weights, bias[0] if bias else None, destination
        return self._make("matmul", roles, [*tensors[:2], *vectors, *tensors[4:]], arguments, attributes)

    def binary(self, algorithm: str, *tensors: StridedTensor) -> Primitive:
        roles = Arg.SOURCE, Arg.SECOND_SOURCE, Arg.DESTINATION
        return self._make("binary", roles, tensors, (_BINARY[algorithm], *self._stored(tensors)))

    def reduction(self, algorithm: str, *tensors: StridedTensor) -> Primitive:
        arguments = _REDUCTION[algorithm], *self._stored(tensors), 0.0, 0.0
        return self._make("reduction", _UNARY, tensors, arguments)

    def softmax(self, axis: int, *tensors: StridedTensor, log: bool = False) -> Primitive:
        arguments = _INFERENCE, _LOG_SOFTMAX if log else _ACCURATE_SOFTMAX, *self._stored(tensors), axis
        return self._make("softmax_forward", _UNARY, tensors, arguments)

    def layer_normalization(self, epsilon: float, *tensors: StridedTensor) -> Primitive:
        """Take the source, the scale, the shift and the destination, and normalise along the last axis."""
        source, _, _, destination = self._stored(tensors)
        roles = Arg.SOURCE, Arg.SCALE, Arg.SHIFT, Arg.DESTINATION
        arguments = _INFERENCE, source, destination, None, float(epsilon), _USE_SCALE | _USE_SHIFT
        return self._make("layer_normalization_forward", roles, tensors, arguments)

    def rms_normalization(self, epsilon: float, *tensors: StridedTensor) -> Primitive:
        """Take the source, the scale and the destination, and normalise along the last axis."""
        if [int(part) for part in self._runtime.version.split(".")] < [3, 9]:
            raise Unsupported("oneDNN has no RMS normalization before version 3.9")
        source, _, destination = self._stored(tensors)
        roles = Arg.SOURCE, Arg.SCALE, Arg.DESTINATION
        arguments = _INFERENCE, source, destination, None, float(epsilon), _USE_SCALE | _RMS_NORM
        return self._make("layer_normalization_forward", roles, tensors, arguments)

    def pooling(
        self,
        algorithm: str,
        tensors: Sequence[StridedTensor],
        kernel: Ints,
        stride: Ints,
        dilation: Ints,
        padding: Ints,
    ) -> Primitive:
        window = dims(stride), dims(kernel), *_spacing(dilation, padding)
        arguments = _INFERENCE, _POOLING[algorithm], *self._stored(tensors), *window
        return self._make("pooling_forward", _UNARY, tensors, arguments)

    def reorder(self, *tensors: StridedTensor) -> Primitive:
        with self._declining("reorder", tensors[0]):
            description = describe_reorder(self._runtime, *self._stored(tensors))
        return self._record(description, dict(zip(_UNARY, tensors, strict=True)))

    def graph(
        self, tensors: Mapping[str, StridedTensor], ops: Sequence[Op], arguments: Sequence[str]
    ) -> Graph:
        """Compile a graph. Each op is a tuple of its kind, input names, output name and attributes."""
        with self._declining(f"graph of {', '.join(op[0] for op in ops)}", tensors[arguments[0]]):
            self._try_primitives(tensors[arguments[0]].dtype, {op[0] for op in ops})
            graph = Graph(self._runtime, tensors, ops, arguments)
        self.implementations.append(graph.implementation)
        return graph

    def _try_primitives(self, dtype: str, kinds: set[str]) -> None:
        """Raise `Unimplemented` if oneDNN lacks a primitive that a graph of these ops would need.

        oneDNN 3.2 calls a partition supported without asking for its primitive. If that is unimplemented,
        compiling throws a C++ exception through the C API, which aborts the process.
        """
        matrix = as_stored(self._runtime, StridedTensor.dense((1, 1), dtype))
        questions = {
            "MatMul": ("matmul", matrix, matrix, None, matrix),
            "Add": ("binary", _BINARY["add"], matrix, matrix, matrix),
        }
        for name, *arguments in (questions[kind] for kind in questions.keys() & kinds):
            self._describe(name, *arguments, None)

    def _describe(self, name: str, *arguments: object) -> Handle:
        runtime = self._runtime
        return runtime.create("primitive_desc", f"{name}_primitive_desc_create", runtime.engine, *arguments)

    def _with_bias(self, tensors: Sequence[StridedTensor]) -> tuple[Sequence[Arg], Sequence[Handle | None]]:
        """Return a convolution's roles, and layouts that leave the choice to oneDNN. No bias is `None`."""
        source, weights, *bias, destination = (any_layout(self._runtime, each) for each in tensors)
        roles = (Arg.SOURCE, Arg.WEIGHTS, *[Arg.BIAS] * len(bias), Arg.DESTINATION)
        return roles, (source, weights, bias[0] if bias else None, destination)

    def _stored(self, tensors: Iterable[StridedTensor]) -> list[Handle]:
        return [as_stored(self._runtime, tensor) for tensor in tensors]

    def _relu_after(self) -> Handle:
        post_ops = self._runtime.create("post_ops", "post_ops_create")
        self._runtime.call("post_ops_append_eltwise", post_ops, _ELTWISE["relu"], 0.0, 0.0)
        attributes = self._runtime.create("primitive_attr", "primitive_attr_create")
        self._runtime.call("primitive_attr_set_post_ops", attributes, post_ops)
        return attributes

    def _make(
        self,
        name: str,
        roles: Sequence[Arg],
        tensors: Sequence[StridedTensor],
        arguments: Sequence[object],
        attributes: Handle | None = None,
        zero_points: Ints = (0, 0),
    ) -> Primitive:
        what, given = name.removesuffix("_forward").replace("_", " "), {}
        for (role, own), value in zip(_ZERO_POINTS.items(), zero_points, strict=True):
            if value:
                attributes = attributes or self._runtime.create("primitive_attr", "primitive_attr_create")
                self._runtime.call("primitive_attr_set_zero_points_mask", attributes, role, 0)
                given[own] = value
        what += " with a zero point for its weights" * (Arg.WEIGHTS_ZERO_POINT in given)
        with self._declining(what, tensors[0]):
            description = self._describe(name, *arguments, attributes)
        return self._record(description, dict(zip(roles, tensors, strict=True)), given)

    def _record(
        self,
        description: Handle,
        tensors: Mapping[Arg, StridedTensor],
        zero_points: Mapping[Arg, int] | None = None,
    ) -> Primitive:
        primitive = Primitive(self._runtime, description, tensors, zero_points)
        self.implementations.append(primitive.implementation)
        return primitive

    @contextmanager
    def _declining(self, what: str, source: StridedTensor) -> Iterator[None]:
        """Turn `Unimplemented` into `Unsupported`. The reason omits shapes, so that cases share it."""
        try:
            yield
        except Unimplemented:
            raise Unsupported(f"oneDNN's {what} is unimplemented for {source.dtype}") from None


def _spacing(dilation: Ints, padding: Ints) -> tuple[object, ...]:
    """Convert to oneDNN's terms: the gaps between taps, and then the padding before and after the image."""
    rank = len(dilation)
    return dims([each - 1 for each in dilation]), dims(padding[:rank]), dims(padding[rank:])
