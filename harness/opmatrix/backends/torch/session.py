"""Calls a function on PyTorch's tensors, eagerly or through Inductor."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence

import torch

from opmatrix import Built, Session, Source, Unsupported, WrongSignature
from opmatrix.backends.torch.device import Device, DeviceBuffers
from opmatrix.backends.torch.inductor import CompiledKernel, start_inductor, traceable
from opmatrix.toolkit import Array, Region, check_result, each_result, foreign_modules, imported_packages

# PyTorch's errors for an unsupported dtype, and for a shape or layout that its int8 product doesn't take.
_REFUSAL = re.compile(
    r"not implemented for '|size\(\d\) needs to be greater than|CUBLAS_STATUS_NOT_SUPPORTED"
    r"|Expected result to be contiguous"
)


class TorchSession(Session):
    def __init__(self, device: Device, threads: int, compiled: bool) -> None:
        self._device, self._threads, self._compiled = device, threads, compiled
        # Inductor would compile again for each condition, which takes seconds.
        self.conditions = () if compiled else (*Session.conditions, *["threads"] * (device.kind == "cpu"))
        if compiled:
            self._reset_settings()
            start_inductor(device.kind)

    def libraries(self) -> Mapping[str, str]:
        return {"torch": str(torch.__version__), **(imported_packages() if foreign_modules() else {})}

    def build(self, source: Source) -> Built:
        self._reset_settings(source.threads)
        assert source.kernel is not None
        fills = "out" in inspect.signature(source.kernel).parameters
        if source.condition == "in_place" and not fills:
            raise Unsupported("the kernel returns a new tensor")
        as_views = source.condition in {"strided", "unaligned"}
        buffers = DeviceBuffers(source.buffers.regions, self._device, as_views)
        names, regions = source.params.named_outputs(), source.buffers.output_regions
        function: Callable[..., object]
        if self._compiled:
            function = CompiledKernel(
                _on_tensors(source.kernel, traceable(source.params), fills * len(names))
            )
        else:
            function = _on_tensors(source.kernel, source.params, fills * len(names))

        def launch(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
            with buffers.launching() as tensors, torch.no_grad():
                try:
                    result = function(*(tensors if fills else tensors[: len(inputs)]))
                except RuntimeError as error:
                    if source.bundled and _REFUSAL.search(str(error)):
                        raise Unsupported(f"PyTorch says: {str(error).splitlines()[0]}") from None
                    raise
                if fills:
                    _check_filled(result, tensors[len(inputs) :], regions)
                    return
                for own, out, region in zip(
                    each_result(result, names), tensors[len(inputs) :], regions, strict=True
                ):
                    out.copy_(_checked(own, out, region))

        return Built(launch, f"{'Inductor' if self._compiled else 'eager'}, {self._device.title}")

    def _reset_settings(self, threads: int | None = None) -> None:
        """Set the thread count and full precision. An earlier kernel, or an import, may have changed them."""
        torch.set_num_threads(threads or self._threads)
        # PyTorch has an older and a newer set of switches, and it raises if they disagree.
        backends, products = torch.backends, torch.backends.cuda.matmul
        for each in (backends, backends.cudnn, backends.mkldnn.conv):
            each.fp32_precision = "none"
        torch.set_float32_matmul_precision("highest")
        backends.cudnn.allow_tf32 = False
        products.allow_fp16_accumulation = False
        products.allow_fp16_reduced_precision_reduction = False
        products.allow_bf16_reduced_precision_reduction = False


def _on_tensors(kernel: Callable[..., object], params: object, filled: int) -> Callable[..., object]:
    """Bind the parameters. The function takes the inputs, and then the outputs that the kernel fills."""
    if filled > 1:
        return lambda *tensors: kernel(params, *tensors[:-filled], out=tensors[-filled:])
    if filled:
        return lambda *tensors: kernel(params, *tensors[:-1], out=tensors[-1])
    return lambda *tensors: kernel(params, *tensors)


def _checked(result: object, out: torch.Tensor, region: Region) -> torch.Tensor:
    if not isinstance(result, torch.Tensor):
        raise WrongSignature(f"the kernel returned {type(result).__name__}, not a torch.Tensor")
    if result.device != out.device:
        raise WrongSignature(f"{region.name}'s device is {result.device}, expected {out.device}")
    if result.layout != torch.strided:
        raise WrongSignature(f"{region.name}'s layout is {result.layout}, expected {torch.strided}")
    check_result(result, region.tensor, str(result.dtype).removeprefix("torch."), region.name)
    return result


def _check_filled(returned: object, outs: Sequence[torch.Tensor], regions: Sequence[Region]) -> None:
    """Raise `WrongSignature` if PyTorch has resized an `out=`, or if the kernel returned another tensor."""
    for out, region in zip(outs, regions, strict=True):
        _checked(out, out, region)
    for result, out in zip(
        returned if isinstance(returned, tuple | list) else [returned], outs, strict=False
    ):
        if isinstance(result, torch.Tensor) and result.data_ptr() != out.data_ptr():
            raise WrongSignature("the kernel takes 'out' but returned another tensor; fill 'out', or drop it")
