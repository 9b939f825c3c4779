import json

import pytest

from opmatrix.base.project import Project
from opmatrix.planning.client import make_plan
from opmatrix.planning.plan import Shard
from opmatrix.planning.request import Request
from opmatrix.results.listing import plan_json_lines


@pytest.mark.parametrize(("shard", "count"), [(None, 4), (Shard(3, 3), 0)])
def test_a_plan_is_one_json_document_with_a_case_on_each_line(tmp_path, shard, count):
    (tmp_path / "größe.yaml").write_text(
        "targets: [llvm, llvm -device=arm_cpu]\nsuites: [{op: relu, axes: {shape: [[], [2, 3]]}}]"
    )
    project = Project(tmp_path, tmp_path, tmp_path / "ops", ())
    request = Request(cwd=tmp_path, option_prefix="--", matrices=("größe",), profile="aarch64", shard=shard)
    lines = list(plan_json_lines(make_plan(project, request)))
    cases = json.loads("\n".join(lines))["cases"]
    assert len(cases) == count
    assert [json.loads(each.removesuffix(",")) for each in lines[1:-1]] == cases
