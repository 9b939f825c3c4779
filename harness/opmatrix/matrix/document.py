"""The keys of a matrix file. These models both validate it and give its JSON Schema."""

import datetime
import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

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

from opmatrix.base.checks import Check, Happens
from opmatrix.base.errors import InputError, nearest, unknown
from opmatrix.matrix.explain import explain
from opmatrix.matrix.yaml_tree import YamlMapping

FORMAT_VERSION = 1
ANCHOR_KEYS = r"^(x-|\.|_)"

MOST_ABSOLUTE = 2.0**-5
"""The limit of `absolute`: half the smallest product of ordinary inputs. More would hide a lost term."""

_Item = TypeVar("_Item")


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _mapping(value: object) -> object:
    if not isinstance(value, YamlMapping):
        raise ValueError("expected a mapping, such as {key: value}")
    return value


def _check(value: object) -> object:
    if not isinstance(value, str):
        raise ValueError("expected the name of a check, or a list of them")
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
Word = Annotated[_Item, BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Error = Annotated[float, Field(ge=0, allow_inf_nan=False)]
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
    """A target that runs only on a CPU with these features, or only in the jobs that ask for it."""

    what = "a target"
    target: Annotated[Any, _defined("TargetSpec")]
    requires: Many[Text] = Field([], description="CPU features, such as avx512_bf16.")
    optional: bool = Field(False, description="A CI job takes it only if its `libraries` lists the backend.")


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


class Choices(Section):
    """The keys that say what a kernel's arithmetic may do."""

    subnormals: Word[Literal["flush"] | None] = Field(
        None, description="Subnormal inputs, partial results and outputs may each be flushed to zero."
    )
    nan_in_max: Word[Literal["drop"] | None] = Field(
        None, description="A maximum or a ReLU may ignore a NaN."
    )
    intermediates: Word[Literal["dtype"] | None] = Field(
        None, description="The result of each step may be rounded to the tensors' 16-bit dtype."
    )
    accumulator: Word[Literal["dtype"] | None] = Field(None, description="So may each partial sum.")
    products: Word[Literal["tf32"] | None] = Field(
        None, description="The float32 factors of a sum of products may be cut to 11 significant bits."
    )
    int8_pairs: Word[Literal["saturate"] | None] = Field(
        None, description="Each pair of int8 products may saturate at 16 bits."
    )
    repeats: Word[Literal["differ"] | None] = Field(
        None, description="Two launches on the same inputs may give different right results."
    )
    ulps: Error = Field(0.0, description="A result may be off by so many ULPs of its own dtype.")
    absolute: Error = Field(0.0, description="A result may be off by this much more.")


class NumericsSection(Choices):
    """What a kernel's arithmetic may do by design. A case that needs it passes, and says so."""

    what = "numerics"
    where: Many[Filter] = Field([], description="The cases, or alternatives. The default is all of them.")
    unless: Many[Filter] = Field([], description="Cases among them that stay strict.")
    absolute: Error = Field(0.0, le=MOST_ABSOLUTE, description="A result may be off by this much.")
    reason: Text


class KnownFailureSection(Section):
    """A bug that is expected to show. If it no longer does, the run fails."""

    what = "a known failure"
    where: Many[Filter] = Field(min_length=1, description="The cases, or alternatives.")
    unless: Many[Filter] = Field([], description="Cases among them that pass.")
    check: Many[CheckName] = Field(min_length=1, description="The checks that may fail.")
    reason: Text
    match: Many[Text] = Field(
        [], description="Text that the failure must hold, such as SIGSEGV; or alternatives."
    )
    input_kind: Many[Text] = Field([], description="The kinds of input on which it may come up, such as NaN.")
    within: Many[Annotated[Mapping, _defined("Within")]] = Field(
        [],
        description="The limits of the fault, or alternatives. A wrong element beyond them fails the case.",
    )
    happens: Word[Happens] = Field(
        Happens.ALWAYS,
        description="Whether it shows in each case, in some case of a whole run, or only in full mode.",
    )
    flaky_until: datetime.date | None = Field(None, description="Up to this day the check may also pass.")


class LiftSection(Section):
    """Cancels known failures that this matrix inherits or includes."""

    what = "a lift"
    where: Filter = Field(description="The cases.")
    check: Many[CheckName] = Field([], description="Only those of these checks.")
    match: Text | None = Field(None, description="Only those that have this match.")


class Rules(File):
    """The known failures and numerics that several matrices share."""

    what = "a shared file"
    version: Annotated[
        int, known_version("matrix", FORMAT_VERSION), WithJsonSchema({"const": FORMAT_VERSION})
    ] = 1
    known_failures: Many[KnownFailureSection] = []
    numerics: Many[NumericsSection] = []


class MatrixFile(Rules):
    """An opmatrix matrix: operators and workloads, crossed with targets."""

    what = "a matrix"
    extends: Text | None = Field(None, description="The name or path of a matrix to build on.")
    targets: Targets | None = Field(None, description="Where the suites run.")
    suites: Many[SuiteSection] = []
    exclude: Many[Filter] = Field([], description="Cases of any suite to leave out.")
    include: Many[Text] = Field([], description="The names or paths of files of shared entries.")
    lift: Many[LiftSection] = []
