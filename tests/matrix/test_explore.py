"""The workloads that are drawn for the bundled operators, and for operators that give only their types."""

import enum
import itertools
import math
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, Literal

import pytest
from pydantic import Field, PositiveInt, field_validator, model_validator

import opmatrix
from opmatrix.api.registry import REGISTRY, Operator, Registration
from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project, bundled
from opmatrix.matrix.expand import expand
from opmatrix.matrix.explore import Exploration
from opmatrix.matrix.load import load_matrix
from workspace import expand_file


def explore(path, count, seed=0, operators=None):
    """The expansion, and the parameters of the explored workloads."""
    project = Project(path.parent, path.parent, bundled("ops"), ())
    matrix = load_matrix(path, project, operators or REGISTRY.operators)
    counts = {suite.operator.name: count for suite in matrix.suites}
    expansion, params = expand(replace(matrix, exploration=Exploration(seed, counts)))
    return expansion, [
        params[it] for it in {case.workload.id: 0 for case in expansion.cases if case.explored}
    ]


@pytest.fixture(scope="module")
def int8():
    expand_file(path := bundled("matrices") / "int8.yaml")
    return path


def test_convolutions_lean_to_the_edges_and_stay_cheap(int8):
    expansion, drawn = explore(int8, 300)
    convolutions = [each for each in drawn if hasattr(each, "kernel")]
    assert (len(convolutions), len(drawn), {each.dtype for each in drawn}) == (300, 600, {"int8"})
    kinds = {
        "one channel to one": lambda it: it.in_channels == it.out_channels == 1,
        "one output with a bias": lambda it: it.out_channels == 1 < it.in_channels and it.bias,
        "padding only at the end": lambda it: it.padding[:2] == (0, 0) and min(it.padding[2:]) > 0,
        "wide padding": lambda it: max(it.padding) > 16,
        "a kernel as large as its image": lambda it: it.kernel == it.size and min(it.size) > 1,
        "beside a vector": lambda it: it.out_channels in {15, 17, 31, 33},
        "many pixels": lambda it: math.prod(it.size) > 2**14,
        "depthwise": lambda it: it.depthwise,
    }
    assert [name for name, test in kinds.items() if sum(map(test, convolutions)) < 2] == []
    sizes = sorted(
        {case.workload.id: case.workload.elements for case in expansion.cases if case.explored}.values()
    )
    assert sizes[len(sizes) // 2] < 2**14 < 2**16 < sizes[-1] <= 2**19


def test_a_draw_depends_on_the_seed_and_not_on_the_count(int8):
    few, many, other = (set(explore(int8, *each)[1]) for each in ((5, 1), (20, 1), (5, 2)))
    assert few < many
    assert not few & other


def test_any_dtype_comes_from_the_matrix(int8):
    _, drawn = explore(int8.with_name("bf16.yaml"), 6)
    assert {(it.dtype, it.to) for it in drawn if hasattr(it, "to")} == {
        ("float32", "bfloat16"),
        ("bfloat16", "float32"),
    }
    assert {it.dtype for it in drawn if not hasattr(it, "to")} == {"bfloat16"}
    assert {it.accumulator for it in drawn if hasattr(it, "accumulator")} == {"float32"}


class Copy(opmatrix.Params):
    def inputs(self):
        return {"data": self.output()}

    def output(self):
        return opmatrix.Tensor((getattr(self, "size", 1),), self.dtype)

    def arithmetic(self):
        return opmatrix.Elementwise()

    def reference(self, data):
        return data


@pytest.fixture
def own(tmp_path):
    def explored(params, row, count=150, rest=""):
        path = tmp_path / "m.yaml"
        path.write_text(f"targets: llvm\nsuites: {{op: own, workloads: {row}}}\n{rest}")
        operator = Operator("own", params, Registration("own", "own", Location("ops/own.py", 1)))
        return explore(path, count, operators={"own": operator})

    return explored


class Rounding(enum.Enum):
    UP = "up"
    DOWN = "down"


def test_every_sort_of_field_is_drawn_from_its_type(own):
    class Typed(Copy):
        size: int
        padding: int = 0
        tile: Annotated[int, Field(ge=20, le=70, multiple_of=8)] = 32
        window: tuple[PositiveInt, PositiveInt] = (2, 2)
        steps: tuple[int, ...] = (1,)
        mode: Literal["a", "b"] = "a"
        rounding: Rounding = Rounding.UP
        fused: bool = False
        scale: float = 0.5
        share: Annotated[float, Field(ge=0, lt=1)] = 0.1
        limit: PositiveInt | None = None
        name: str = "x"
        path: PurePosixPath = PurePosixPath("p")

    _, drawn = own(Typed, "{size: 40, name: y}")
    seen = {name: {getattr(each, name) for each in drawn} for name in Typed.model_fields}
    assert len(drawn) == 150
    assert {1, 15, 16, 17} < seen["size"]
    assert (min(seen["size"]), min(seen["padding"]), min(map(min, seen["steps"]))) == (1, 0, 1)
    assert seen["tile"] == {24, 32, 40, 48, 56, 64}
    assert {len(each) for each in seen["steps"]} == {1, 2, 3, 4, 5}
    assert [len(seen[name]) for name in ("mode", "rounding", "fused")] == [2, 2, 2]
    assert all(len(seen[name]) > 5 for name in ("window", "scale", "share", "limit"))
    assert min(seen["scale"]) > 0
    assert {None, 1} < seen["limit"]
    assert 0 in seen["share"]
    assert (seen["name"], seen["path"]) == ({"y"}, {PurePosixPath("p")})


def test_strict_validators_get_more_than_extents_of_one(own):
    class Strict(Copy):
        size: int
        outputs: int
        groups: int
        block: int
        twin: int

        @model_validator(mode="after")
        def _possible(self):
            if self.size % self.groups or self.outputs % self.groups or self.block % 96:
                raise ValueError("it doesn't divide")
            if self.twin != self.outputs:
                raise IndexError
            return self

    _, drawn = own(Strict, "{size: 8, outputs: 12, groups: 4, block: 192, twin: 12}", 60)
    assert len(drawn) == 60
    assert sum(each.groups > 1 for each in drawn) > 20
    assert all(
        len({getattr(each, name) for each in drawn}) > 3 for name in ("size", "groups", "block", "twin")
    )


def test_an_operator_with_only_large_workloads_gets_some(own):
    class Large(Copy):
        size: Annotated[int, Field(ge=2**20)]

    assert len(own(Large, "{size: 1048576}", 5)[1]) == 5


def test_too_few_workloads_are_all_found_and_reported(own):
    class Few(Copy):
        size: Annotated[int, Field(ge=1, le=20)]
        fused: bool = False

    expansion, drawn = own(Few, "{size: 3}", 100_000)
    assert {(it.size, it.fused) for it in drawn} == set(itertools.product(range(1, 21), (0, 1))) - {
        (3, False)
    }
    assert expansion.unexplored[0].startswith("explored only 39 of 100,000 own workloads in the matrix m")


def test_an_operator_can_steer_some_fields(own):
    class Steered(Copy):
        size: int
        fused: bool = False

        @classmethod
        def explore(cls, draw):
            return {"size": 7 * draw.extent(most=50)}

    class Misspelt(Steered):
        @classmethod
        def explore(cls, draw):
            return {"sise": 1}

    _, drawn = own(Steered, "{size: 3}", 30)
    assert {(each.size % 7, each.size <= 350, each.fused) for each in drawn} == {
        (0, True, False),
        (0, True, True),
    }
    with pytest.raises(InputError, match=r"explore.*'sise'.*did you mean 'size'"):
        own(Misspelt, "{size: 3}")


def test_filters_reach_explored_cases_even_if_no_row_matches(own):
    class Grouped(Copy):
        size: int
        groups: int = 1

        @field_validator("groups")
        @classmethod
        def _divides(cls, groups, info):
            if info.data["size"] % groups:
                raise ValueError("it doesn't divide the size")
            return groups

    rest = "exclude: {size: 1, reason: r}\nknown_failures: {where: {groups: [2, 4]}, check: exact, reason: r}"
    expansion, drawn = own(Grouped, "{size: 8}", rest=rest)
    assert (len(expansion.excluded), len(drawn)) == (1, 149)
    excused = [bool(case.excuses) for case in expansion.cases if case.explored]
    assert excused == [each.groups in {2, 4} for each in drawn]
    assert any(excused)
