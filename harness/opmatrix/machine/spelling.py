"""Reads TVM's command-line spelling and its dict form into one `Target`."""

import itertools
import re
import reprlib
import shlex
from collections.abc import Mapping

from opmatrix.base.errors import InputError
from opmatrix.machine.target import Target, Value
from opmatrix.machine.triple import parse_triple

GPU_KINDS = ("cuda", "opencl")
TVM_KINDS = ("llvm", *GPU_KINDS, "metal", "vulkan", "rocm", "nvptx", "webgpu", "hexagon", "c")
LIBRARY_KINDS = ("mkl", "onednn", "library")

_LISTS = {"mattr", "libs", "keys", "cl-opt"}
_LOWER_CASE = {"mcpu", "mattr", "libs", "device", "arch", "threading", "isa", "instructions"}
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


def parse_target(spelling: object) -> Target:
    """Only the form is checked here. Names are checked when the target is resolved."""
    if isinstance(spelling, str):
        spelling = _load_dict(spelling) if spelling.lstrip().startswith("{") else _split(spelling)
    if not isinstance(spelling, Mapping):
        raise InputError(f"a target is a string or a mapping with 'kind', not {reprlib.repr(spelling)}")
    kind = spelling.get("kind")
    if not isinstance(kind, str) or not kind.strip():
        raise InputError("a target written as a mapping needs a 'kind', as in {kind: llvm, mcpu: haswell}")
    kind = kind.strip()
    if kind.lower() in TVM_KINDS + LIBRARY_KINDS:
        kind = kind.lower()
    options: dict[str, Value] = {}
    for key, value in spelling.items():
        # TVM prints an empty tag and derived `feature.*` keys with every target.
        if key == "kind" or key.startswith("feature.") or (key, value) == ("tag", ""):
            continue
        name = key.replace("_", "-") if kind == "llvm" else key
        if name in options:
            raise InputError(f"the target gives -{name} twice")
        options[name] = _value(name, value)
    implied = {"cpu", "gpu", kind, options.get("device")}
    options["keys"] = tuple(key for key in options.get("keys", ()) if key not in implied)
    if options.get("model") == "unknown":
        del options["model"]
    return Target(kind).updated(**options)


def spell(spelling: object) -> str:
    """A target as the user wrote it, on one line."""
    if isinstance(spelling, Mapping):
        return "{" + ", ".join(f"{key}: {spell(value)}" for key, value in spelling.items()) + "}"
    if isinstance(spelling, list):
        return f"[{', '.join(map(spell, spelling))}]"
    return str(spelling).strip().replace("\n", " ")


def _load_dict(text: str) -> object:
    import yaml  # here, since pytest's process imports this file and seldom needs it

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"can't read the target {text!r}: {error.problem}") from None


def _split(text: str) -> dict[str, str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"can't read the target {text!r}: {error}") from None
    if not words:
        raise InputError("the target is empty")
    if words[0][:1] in {"+", "-"}:
        raise InputError(f"the target {text!r} has no kind; in a [list], quote a target that holds a comma")
    fields = {"kind": words.pop(0)}
    while words:
        word = words.pop(0)
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not name:
            hint = (
                "quote a path that holds a space" if "path" in fields else "options look like -mcpu=haswell"
            )
            raise InputError(f"unexpected {word!r} in the target {text!r}; {hint}")
        if not equals:
            if words and not words[0].startswith("-"):
                value = words.pop(0)
            elif name.startswith("fast-math"):
                value = "true"
        while value.endswith(",") and words and not re.match(r"-[\w-]+=", words[0]):
            value += words.pop(0)  # a space after a comma
        if name in fields and name not in _LISTS:
            raise InputError(f"the target {text!r} gives -{name} twice")
        fields[name] = f"{fields[name]},{value}" if name in fields else value
    return fields


def _value(name: str, value: object) -> Value:
    if name == "host":
        return str(parse_target(value))
    items = value if isinstance(value, list) and name in _LISTS else [value]
    if not all(isinstance(item, str | int) for item in items) or value == "":
        raise InputError(f"the target's -{name} needs {'a list of names' if name in _LISTS else 'one value'}")
    text = ",".join(map(str, items)).strip()
    if name in _LOWER_CASE:
        text = text.lower()
    if name in _LISTS:
        words = [word for word in map(str.strip, text.split(",")) if word]
        return (
            _attributes(words) if name == "mattr" else tuple(sorted(set(words)) if name == "libs" else words)
        )
    if name == "mtriple":
        return str(parse_triple(text))
    if name == "mcpu":
        return CPU_ALIASES.get(text, text)
    if name.startswith("fast-math"):
        return {"1": "true", "0": "", "false": ""}.get(text.lower(), text.lower())
    return text


def _attributes(words: list[str]) -> tuple[str, ...]:
    """Order matters only between a `+` and a `-`: `+avx512f,-avx2` isn't `-avx2,+avx512f`."""
    signed = [word if word[0] in "+-" else f"+{word}" for word in words]
    return tuple(
        word for _, run in itertools.groupby(signed, lambda word: word[0]) for word in sorted(set(run))
    )
