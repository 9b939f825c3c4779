"""Reads benchdnn's options, and builds the primitive for a problem under one combination of their values."""

import re
from collections.abc import Mapping

from opmatrix.base.errors import InputError
from opmatrix.commands.importing.layer import LeftOut, Row
from opmatrix.commands.importing.onednn.drivers import DRIVERS
from opmatrix.commands.importing.onednn.memory import Memory
from opmatrix.commands.importing.onednn.primitive import Primitive, read_primitive
from opmatrix.commands.importing.onednn.words import Word

_OF_THE_RUN = """
allow-enum-tags-only allow-unimpl attr-same-pd-check buffer-prefix canonical check-ref-impl cold-cache
cpu-isa-hints engine execution-mode fast-ref fast-ref-gpu fix-times-per-prb global-impl global-skip-impl impl
max-ms-per-prb mem-check memory-kind mode mode-modifier num-streams perf-template repeats-per-prb skip-impl
skip-nonlinear start stream-kind summary verbose
"""
IGNORED = frozenset(_OF_THE_RUN.split())
"""The options that say how benchdnn runs its problems, and not what they are."""
_NOT_IN_A_ROW = {
    "inplace": "false",
    "cross-engine": "none",
    "stat-tag": "any|undef",
    **dict.fromkeys(("ctx-init", "ctx-exe"), "auto(:auto)*"),
    **dict.fromkeys(("runtime-dims-masks", "runtime-dim-mask"), "0(:0)*"),
}
"""The options that change how a primitive is called and not its result, each with its usual values."""
_BACKWARD = {"BWD_D": "backward_data", "BWD_W": "backward_weights", "BWD_WB": "backward_weights"}
_WHOLE = r"\d{1,18}", "a whole number"
_VALUES = {
    "dir": (r"(?i)FWD_[BDI]|BWD_(D|W|WB|DW)", "FWD_B, FWD_D, FWD_I, BWD_D, BWD_W, BWD_WB or BWD_DW"),
    "mb": _WHOLE,
    "axis": _WHOLE,
    "bia-mask": _WHOLE,
}


def read_option(word: Word) -> tuple[str, list[str]]:
    """Return an option's name and its alternatives. An empty one stands for the default."""
    name, equals, text = word.text[2:].partition("=")
    name, text = name.replace("_", "-"), text.strip("\"'")
    if not equals:
        raise InputError(f"expected {word.text[:80]}=VALUE, with no spaces", word.where)
    if name == "match":
        try:
            return name, [re.compile(text).pattern]
        except re.error as error:
            raise InputError(f"--match isn't a regular expression: {error}", word.where) from None
    values = [each.strip("\"'") for each in text.split(",")]
    pattern, expected = _VALUES.get(name, (".*", ""))
    for value in values:
        if value and not re.fullmatch(pattern, value):
            raise InputError(f"--{name} takes {expected}, not {value[:80]!r}", word.where)
    return name, values


def read_problem(name: str, chosen: Mapping[str, str], problem: str) -> Row:
    driver = DRIVERS[name]
    attributes = {key[5:]: value for key, value in chosen.items() if key.startswith("attr-")}
    for key in chosen:
        if key not in driver.defaults and key not in _NOT_IN_A_ROW and not key.startswith("attr-"):
            raise LeftOut(f"its option --{key} isn't known for {name}")
    if "encoding" in chosen or "grouped" in chosen:
        raise LeftOut("it has a sparse tensor")
    options = {**driver.defaults, **chosen}
    direction = options.get("dir", "FWD_I").upper()
    memories = _memories(name, options)
    if options.get("bia-dt", "undef") != "undef":
        memories["bia"] = Memory(options["bia-dt"])
    elif direction in {"FWD_B", "BWD_WB"} and "bia-dt" in options:
        memories["bia"] = Memory("f32")
    settings = options | {"mask": options.get("bia-mask", "")}
    direction = "forward" if direction.startswith("FWD") else _BACKWARD.get(direction, "backward")
    row = read_primitive(Primitive(driver.kind, direction, memories, settings, attributes, problem))
    unusual = (
        it for it, usual in _NOT_IN_A_ROW.items() if it in chosen and not re.fullmatch(usual, chosen[it])
    )
    return row.but(*(f"the row lacks the layer's --{key}" for key in unusual))


def _memories(driver: str, options: Mapping[str, str]) -> dict[str, Memory]:
    """Give each tensor its dtype, tag and strides.

    An option has either one value for all tensors, or one for each, separated by colons.
    """
    if options.get("cfg"):  # the older spelling, as in u8s8f32
        dtypes = re.findall(r"bf16|[fsu]\d+", options["cfg"].lower()) or [options["cfg"]]
    else:
        dtypes = (options.get("dt") or f"{options['sdt']}:{options['ddt']}").split(":")
    if options.get("tag"):
        tags = options["tag"].split(":")
    else:
        tags = [*options["stag"].split(":"), *filter(None, [options.get("wtag")]), options["dtag"]]
    if driver == "binary" and len(tags) == 2:
        tags.insert(1, "any")
    strides = options.get("strides", "").split(":")

    def pick(values: list[str], place: int) -> str:
        return values[place if place != 1 or len(values) > 2 else 0]

    memories = {"scale": Memory(options.get("ss-dt", "f32"))}
    for name, place in (("src", 0), ("wei", 1), ("dst", -1)):
        memories[name] = Memory(pick(dtypes, place), pick(tags, place), bool(pick(strides, place)))
    return memories
