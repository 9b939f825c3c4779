"""The keys of a matrix file. These models both validate it and give its JSON Schema."""

import datetime
import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError, nearest, unknown
from opmatrix.matrix.explain import explain
from opmatrix.matrix.yaml_tree import YamlMapping

FORMAT_VERSION = 1
ANCHOR_KEYS = r"^(x-|\.|_)"

_Item = TypeVar("_Item")


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _mapping(value: object) -> object:
    if not isinstance(value, YamlMapping):
        raise ValueError("expected a mapping, such as {key: value}")
    return value


def _check(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError("an entry excuses one check; write an entry for each")
    if value.lower() not in set(Check):
        raise ValueError(unknown("check", value, map(str, Check)))
    return value.lower()


def known_version(name: str, version: int) -> BeforeValidator:
    def check(value: object) -> object:
        if value != str(version):
            raise ValueError(f"this opmatrix reads {name} format {version}; upgrade it")
        return value

    return BeforeValidator(check)


def _defined(name: str) -> WithJsonSchema:
    """Refer to a part of the schema that `schema.py` writes, because it depends on the operators."""
    return WithJsonSchema({"definition": name})


Many = Annotated[list[_Item], BeforeValidator(_listed)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CheckName = Annotated[Check, BeforeValidator(_check)]
Mapping = Annotated[Any, BeforeValidator(_mapping)]
Targets = Many[Annotated[Any, _defined("Target")]]
Filter = Annotated[Mapping, _defined("Filter")]


class Section(BaseModel):
    """A mapping in the file, which reports its own faults by line."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    what: ClassVar[str]
    _source: YamlMapping = PrivateAttr()

    @property
    def source(self) -> YamlMapping:
        return self._source

    @classmethod
    def _ignores(cls, key: str, source: YamlMapping) -> bool:
        return key in cls.model_fields and source[key] is None

    @model_validator(mode="wrap")
    @classmethod
    def _locate(cls, source: Any, validate: Callable[[object], Self]) -> Self:
        _mapping(source)
        try:
            section = validate({key: value for key, value in source.items() if not cls._ignores(key, source)})
        except ValidationError as error:
            key, message = explain(error, "key", cls.model_fields, cls.what)
            places = [where for item, where in source.entries(key) if item is error.errors()[0]["input"]]
            raise InputError(message, places[0] if places else source.at(key)) from None
        section._source = source
        return section


class File(Section):
    """The mapping at the top of a file, which may have further keys to hold anchors."""

    @classmethod
    def _ignores(cls, key: str, source: YamlMapping) -> bool:
        """Skip a key that only holds anchors, unless it looks like a misspelling of a real key."""
        holds_anchors = key in source.anchors and not nearest(key, cls.model_fields, cutoff=0.8)
        return super()._ignores(key, source) or holds_anchors or bool(re.match(ANCHOR_KEYS, key))


class TargetWithNeeds(Section):
    """A target that runs only on a CPU with these features."""

    what = "a target"
    target: Annotated[Any, _defined("TargetSpec")]
    requires: Many[Text] = Field([], description="CPU features, such as avx512_bf16.")


class SuiteSection(Section):
    """Workloads of one operator: each row is crossed with the axes, then with the targets."""

    what = "a suite"
    op: Text = Field(description="The operator.")
    name: Text | None = Field(None, description="A keyword for pytest -k.")
    workloads: Many[Mapping] | None = Field(None, description="Rows of parameters.")
    axes: Mapping = Field(None, description="For each parameter, a list of alternatives.")
    targets: Targets | None = Field(None, description="In place of the matrix's targets.")
    requires: Many[Text] = Field([], description="CPU features, such as avx512_bf16.")
    exclude: Many[Filter] = Field([], description="Cases of this suite to leave out.")


class KnownFailureSection(Section):
    """One check that is expected to fail. If it passes, the case fails."""

    what = "a known failure"
    where: Filter = Field(description="The cases.")
    unless: Many[Filter] = Field([], description="Cases among them that pass.")
    check: CheckName
    reason: Text
    match: Many[Text] = Field(
        [], description="Text that the failure must hold, such as SIGSEGV; or alternatives."
    )
    within: Many[Annotated[Mapping, _defined("Within")]] = Field(
        [],
        description="The limits of the fault, or alternatives. A wrong element beyond them fails the case.",
    )
    flaky_until: datetime.date | None = Field(None, description="Up to this day the check may also pass.")


class LiftSection(Section):
    """Cancels known failures of the matrix that this one extends."""

    what = "a lift"
    where: Filter = Field(description="The cases.")
    check: CheckName | None = Field(None, description="Only those of this check.")
    match: Text | None = Field(None, description="Only those that have this match.")


class MatrixFile(File):
    """An opmatrix matrix: operators and workloads, crossed with targets."""

    what = "a matrix"
    version: Annotated[
        int, known_version("matrix", FORMAT_VERSION), WithJsonSchema({"const": FORMAT_VERSION})
    ] = 1
    extends: Text | None = Field(None, description="The name or path of a matrix to build on.")
    targets: Targets | None = Field(None, description="Where the suites run.")
    suites: Many[SuiteSection] = []
    exclude: Many[Filter] = Field([], description="Cases of any suite to leave out.")
    known_failures: Many[KnownFailureSection] = []
    lift: Many[LiftSection] = []
