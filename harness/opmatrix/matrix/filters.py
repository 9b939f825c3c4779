"""The filters of `exclude`, `where` and `lift`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from opmatrix.api.registry import Operator
from opmatrix.api.targets import backend_of_kind, option_choices, parse_target
from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.machine import cpus
from opmatrix.machine.target import Target
from opmatrix.matrix.model import HostTest
from opmatrix.matrix.yaml_tree import YamlMapping, typed

KEYS = ("op", "target", "kind", "arch", "tvm")


@dataclass(frozen=True, eq=False)
class Filter:
    """Selects the cases that match all its keys. A list gives alternatives, unless it is one whole value."""

    source: YamlMapping
    ops: frozenset[str]
    params: Mapping[str, object]
    targets: frozenset[Target]
    kinds: frozenset[str]
    when: HostTest
    reason: str

    @property
    def where(self) -> Location:
        return self.source.where

    def matches_target(self, target: Target) -> bool:
        backend = backend_of_kind(target.kind) if self.when.isas else None
        if self.when.isas and not (backend and backend.options.choices("isa")):
            return False
        return (not self.targets or target in self.targets) and (not self.kinds or target.kind in self.kinds)


def parse_filter(
    source: YamlMapping, operators: Mapping[str, Operator], *, with_reason: bool = False
) -> Filter:
    own: tuple[str, ...] = (*KEYS, "reason") if with_reason else KEYS
    if not source.keys() - {"reason"}:
        raise InputError(f"this filter is empty; give a parameter or one of {', '.join(KEYS)}", source.where)
    ops = [find_operator(name, operators, where) for name, where in _names(source, "op")]
    parameters = {name for operator in ops or operators.values() for name in operator.params.model_fields}
    if "isa" not in parameters:  # unlike the other keys, it isn't reserved
        own += ("isa",)
    for key in own:
        if key in source and not source[key]:
            raise InputError(f"{key} is empty", source.at(key))
    for key in source:
        if key not in own and key not in parameters:
            raise InputError(
                unknown("key or parameter", key, [*own, *parameters], "a filter"), source.at(key)
            )
    targets = set()
    for spelling, where in source.entries("target"):
        with located(where):
            targets.add(parse_target(spelling))
    return Filter(
        source=source,
        ops=frozenset(operator.name for operator in ops),
        params={key: typed(value) for key, value in source.items() if key not in own},
        targets=frozenset(targets),
        kinds=frozenset(parse_target({"kind": name}).kind for name, _ in _names(source, "kind")),
        when=HostTest(
            frozenset(_arch(*entry) for entry in _names(source, "arch")),
            _versions(source, "tvm"),
            frozenset(_isa(*entry) for entry in (_names(source, "isa") if "isa" in own else ())),
        ),
        reason=" ".join(text for text, _ in _names(source, "reason")),
    )


def find_operator(name: str, operators: Mapping[str, Operator], where: Location) -> Operator:
    if operator := operators.get(name) or operators.get(name.lower()):
        return operator
    raise InputError(unknown("operator", name, operators), where)


def _names(source: YamlMapping, key: str) -> list[tuple[str, Location]]:
    names = []
    for value, where in source.entries(key):
        if not isinstance(value, str) or not value.strip():
            raise InputError(f"{key} takes text, or a list of texts", where)
        names.append((value.strip(), where))
    return names


def _arch(spelling: str, where: Location) -> str:
    if (arch := cpus.arch_name(spelling)) not in cpus.ARCHS:
        raise InputError(unknown("architecture", spelling, cpus.ARCHS), where)
    return arch


def _isa(spelling: str, where: Location) -> str:
    valid = {each.lower(): each for each in option_choices("isa")}
    if spelling.lower() not in valid:
        raise InputError(unknown("instruction set", spelling, valid), where)
    return valid[spelling.lower()]


def _versions(source: YamlMapping, library: str) -> tuple[tuple[str, str], ...]:
    """Reads a filter's version specifier for a library. A bare `0.27` means every 0.27 release."""
    text = ",".join(text for text, _ in _names(source, library))
    if not text:
        return ()
    from packaging.specifiers import InvalidSpecifier, SpecifierSet  # here, since few filters need it

    if re.match(r"\d", text):
        text = f"=={text}.*" if re.fullmatch(r"[\d.]+", text) else f"=={text}"
    try:
        return ((library, str(SpecifierSet(text))),)
    except InvalidSpecifier:
        message = f"bad {library} {text!r}: expected a version specifier, such as '>=0.27,<0.29'"
        raise InputError(message, source.at(library)) from None
