"""Normalises TVM's spellings of a target, and converts the result to the dict form that TVM reads."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opmatrix import InputError, Target
from opmatrix.toolkit import WrittenOptions, flag_value, many_values, one_value, parse_triple, split_target

RUN_KINDS = ("llvm", "cuda", "opencl")
"""The kinds on which a matrix's kernels can run."""
KINDS = (*RUN_KINDS, "metal", "vulkan", "rocm", "nvptx", "webgpu", "hexagon", "c")

_LISTS = {"mattr", "libs", "keys", "cl-opt"}
_LOWER_CASE = {"mcpu", "mattr", "libs", "device", "arch"}

# Other names that LLVM has for one CPU.
CPU_ALIASES = {
    "atom": "bonnell",
    "slm": "silvermont",
    "corei7": "nehalem",
    "corei7-avx": "sandybridge",
    "core-avx-i": "ivybridge",
    "core-avx2": "haswell",
    "skx": "skylake-avx512",
}


def read(spelling: object) -> Target:
    """Read any target as TVM would, whether or not TVM has its kind."""
    kind, written = split_target(spelling)
    return read_options(kind.lower() if kind.lower() in KINDS else kind, written)


def read_options(kind: str, written: WrittenOptions) -> Target:
    given: WrittenOptions = {}
    for key, values in written.items():
        # TVM prints an empty tag and derived `feature.*` keys with every target.
        if not (key.startswith("feature.") or (key, values) == ("tag", [""])):
            given.setdefault(key.replace("_", "-") if kind == "llvm" else key, []).extend(values)
    options = {name: _value(name, values) for name, values in given.items()}
    implied = {"cpu", "gpu", kind, options.get("device")}
    options["keys"] = tuple(key for key in options.get("keys", ()) if key not in implied)
    if options.get("model") == "unknown":
        del options["model"]
    return Target(kind).updated(**options)


def as_config(target: Target, types: Mapping[str, str]) -> dict[str, object]:
    """Return TVM's dict form of a target. `types` has the type of each option that TVM knows for its kind."""
    convert: dict[str, Callable[[Any], object]] = {"int": int, "bool": "true".__eq__, "Array<str>": list}
    options = {name: convert.get(types[name], str)(value) for name, value in target.options if name in types}
    return {"kind": target.kind, **options}


def _value(name: str, values: Sequence[object]) -> str | tuple[str, ...]:
    if name == "host":
        if values[1:]:
            raise InputError("the target gives -host twice")
        return str(read(values[0]))
    if name.startswith("fast-math"):
        return "" if (text := flag_value(name, values)) == "false" else text
    if name in _LISTS:
        words = [each.lower() if name in _LOWER_CASE else each for each in many_values(name, values)]
        return (
            _attributes(words) if name == "mattr" else tuple(sorted(set(words)) if name == "libs" else words)
        )
    text = one_value(name, values).lower() if name in _LOWER_CASE else one_value(name, values)
    if name == "mtriple":
        return str(parse_triple(text))
    return CPU_ALIASES.get(text, text) if name == "mcpu" else text


def _attributes(words: list[str]) -> tuple[str, ...]:
    """Sort `-mattr`'s words within each run of one sign, since `+avx512f,-avx2` isn't `-avx2,+avx512f`."""
    signed = [word if word[0] in "+-" else f"+{word}" for word in words]
    return tuple(
        word for _, run in itertools.groupby(signed, lambda word: word[0]) for word in sorted(set(run))
    )
