import json
from dataclasses import replace

import pytest

from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import Location
from opmatrix.base.project import bundled
from opmatrix.matrix.filters import parse_filter
from opmatrix.matrix.matching import Matcher
from opmatrix.matrix.yaml_tree import YamlMapping
from workspace import expand_file


def one_key(key, value):
    source = YamlMapping({key: value})
    source.where, source.lines = Location("m.yaml", 1), {}
    return parse_filter(source, REGISTRY.operators)


@pytest.mark.parametrize("name", ["conv2d", "float", "fused"])
def test_shared_answers_are_those_of_validating_each_workload(name):
    """It fails if a bundled operator comes to normalise one parameter by another in some unforeseen way."""
    workloads = list(expand_file(bundled("matrices") / f"{name}.yaml")[1].values())
    for operator in REGISTRY.operators.values():
        own = [each for each in workloads if type(each) is operator.params][::7]
        pairs = {(key, json.dumps(value)) for each in own[::4] for key, value in each.model_dump().items()}
        pairs |= {("padding", '"SAME"'), ("axis", "-1")}
        filters = [one_key(key, json.loads(value)) for key, value in pairs]
        foreign = replace(operator, origin=replace(operator.origin, caller="ops.mine"))
        quick, plain = Matcher(operator, filters), Matcher(foreign, filters)
        assert [quick.hits(each) for each in own] == [plain.hits(each) for each in own]
