"""The filters of `exclude`, `where` and `lift`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields

from opmatrix.api.registry import Operator
from opmatrix.api.targets import backend_of_kind, option_choices, parse_target
from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.machine import cpus
from opmatrix.machine.target import Target
from opmatrix.matrix.model import HostTest
from opmatrix.matrix.number_tests import PRODUCT, NumberTest
from opmatrix.matrix.yaml_tree import YamlMapping, typed

KEYS = ("op", "target", "kind", "arch", "tvm")
_UNRESERVED_KEYS = ("kernel_name", "isa", "cpu", "versions", "traits", "matrix")
"""The filter keys that an operator's own parameter of the same name overrides."""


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
    traits: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The values that each trait may have, in lower case."""
    matrices: frozenset[str] = frozenset()
    kernels: frozenset[str] = frozenset()

    @property
    def where(self) -> Location:
        return self.source.where

    def matches_target(self, target: Target) -> bool:
        backend = backend_of_kind(target.kind) if self.when.isas else None
        if self.when.isas and not (backend and backend.options.choices("isa")):
            return False
        if self.kernels and target.text("kernel") not in self.kernels:
            return False
        return (not self.targets or target in self.targets) and (not self.kinds or target.kind in self.kinds)

    def matches_column(self, matrix: str, target: Target) -> bool:
        return (not self.matrices or matrix in self.matrices) and self.matches_target(target)


def every_case(where: Location) -> Filter:
    source = YamlMapping()
    source.where, source.lines = where, {}
    return Filter(source, frozenset(), {}, frozenset(), frozenset(), HostTest(), "")


def parse_filter(
    source: YamlMapping, operators: Mapping[str, Operator], *, with_reason: bool = False
) -> Filter:
    own: tuple[str, ...] = (*KEYS, "reason") if with_reason else KEYS
    if not source.keys() - {"reason"}:
        raise InputError(f"this filter is empty; give a parameter or one of {', '.join(KEYS)}", source.where)
    ops = [find_operator(name, operators, where) for name, where in _names(source, "op")]
    parameters = {name for operator in ops or operators.values() for name in operator.params.model_fields}
    own += tuple(key for key in _UNRESERVED_KEYS if key not in parameters)
    for key in own:
        if key in source and not source[key]:
            raise InputError(f"{key} is empty", source.at(key))
    for key in source:
        if key not in own and key not in parameters:
            raise InputError(
                unknown("key or parameter", key, [*own, *parameters], "a filter"), source.at(key)
            )

    def names(key: str) -> list[tuple[str, Location]]:
        return _names(source, key) if key in own else []

    def mapping(key: str, example: str) -> YamlMapping:
        if not isinstance(
            value := source.get(key, YamlMapping()) if key in own else YamlMapping(), YamlMapping
        ):
            raise InputError(f"{key} takes a mapping, such as {example}", source.at(key))
        for name in (each for each in value if not value[each]):
            raise InputError(f"{name} is empty", value.at(name))
        return value

    versions, traits = mapping("versions", "{torch: '<2.14'}"), mapping("traits", "{width: tail}")
    with located(source.at("cpu")):
        features = cpus.feature_names(name for name, _ in names("cpu"))
    targets = set()
    for spelling, where in source.entries("target"):
        with located(where):
            targets.add(parse_target(spelling))
    return Filter(
        source=source,
        ops=frozenset(operator.name for operator in ops),
        params={key: _wanted(source, key, parameters) for key in source if key not in own},
        targets=frozenset(targets),
        kinds=frozenset(parse_target({"kind": name}).kind for name, _ in _names(source, "kind")),
        when=HostTest(
            frozenset(_arch(*entry) for entry in _names(source, "arch")),
            (*_versions(source, "tvm"), *(each for name in versions for each in _versions(versions, name))),
            frozenset(_isa(*entry) for entry in names("isa")),
            features,
        ),
        reason=" ".join(text for text, _ in _names(source, "reason")),
        traits={name: frozenset(text.lower() for text, _ in _names(traits, name)) for name in traits},
        matrices=frozenset(name for name, _ in names("matrix")),
        kernels=frozenset(name for name, _ in names("kernel_name")),
    )


def _wanted(source: YamlMapping, key: str, parameters: Collection[str]) -> object:
    """Read what a filter asks of a parameter: a value, alternatives, or a test of a number."""
    value = typed(source[key])
    if not (isinstance(value, dict) and value.keys() & {each.name for each in fields(NumberTest)}):
        return value
    with located(source.at(key)):
        test = NumberTest.read(value)
        for other in (test.per, None if test.at == PRODUCT else test.at):
            if isinstance(other, str) and other not in parameters:
                raise InputError(unknown("parameter", other, parameters))
    return test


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
        return ((library.lower(), str(SpecifierSet(text))),)
    except InvalidSpecifier:
        message = f"bad {library} {text!r}: expected a version specifier, such as '>=0.27,<0.29'"
        raise InputError(message, source.at(library)) from None
