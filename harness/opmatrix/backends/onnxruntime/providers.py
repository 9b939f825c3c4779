"""The names of ONNX Runtime's execution providers."""

from collections.abc import Sequence


def short_name(provider: str) -> str:
    """Return the name that targets use for a provider: `CUDAExecutionProvider` and `Cuda` give `cuda`."""
    return provider.lower().removesuffix("executionprovider") or provider


def why_absent(provider: str, available: Sequence[str]) -> str:
    """Say that a build with these providers lacks this one. Return an empty string if it has it."""
    if provider in (names := sorted(map(short_name, available))):
        return ""
    build = "onnxruntime-gpu" if provider in {"cuda", "tensorrt"} else "a build that has it"
    return (
        f"this ONNX Runtime has no {provider} provider, only {', '.join(names)}; "
        f"change -provider, or install {build} in its place"
    )
