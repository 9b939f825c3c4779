import json

import pytest

OPERATOR = """
import enum, typing, pydantic

class Rounding(enum.Enum):
    UP = "up"
    DOWN = "down"

@opmatrix.operator("scale")
class Scale(opmatrix.Params):
    '''Multiplies by [bold]factor[/bold].'''

    size: pydantic.PositiveInt
    factor: float = float("inf")
    rounding: Rounding = Rounding.UP
    axes: tuple[int, int] | None = None
    dtypes = ("float32",)

    def inputs(self):
        return {"data": self.output()}

    def output(self):
        return opmatrix.Tensor((self.size,), self.dtype)

    def reference(self, data):
        return data * self.factor

opmatrix.kernel("scale", target="good")(lambda params, data: data)
"""


def listed(workspace, *words):
    status, out, err = workspace.command("list", "--json", *words)
    document = json.loads(out)
    assert (status, err.count("\n")) == (bool(document["problems"]), len(document["problems"]))
    return {
        name: {each["name"]: each for each in entries} if name != "problems" else entries
        for name, entries in document.items()
        if name != "version"
    }


def test_everything_is_listed_beside_broken_files_and_a_broken_tvm(workspace):
    workspace.kernels(OPERATOR)
    workspace.kernels("opmatrix.kernel('relu6', target='good')(print)", name="misspelt")
    workspace.kernels("import nothing_like_it", name="raising")
    workspace.kernels("os.abort()", name="crashing")
    workspace.matrix("good", suite="axes: {dtype: [fp32, fp16], bias: [true, false]}", name="int8")
    workspace.matrix("good", suite="axes: {strides: 2}", name="wrong")
    workspace.write("matrices/unreadable.yaml", "targets: [")
    workspace.write("fork/tvm/__init__.py", "raise OSError('no libLLVM')")
    workspace.write("pytest.ini", "[pytest]\npythonpath = fork")
    found = listed(workspace)
    places = [each.split(":")[0] for each in found["problems"]]
    assert places == [
        *("ops/crashing.py", "ops/raising.py", "ops/misspelt.py"),
        *("matrices/unreadable.yaml", "matrices/wrong.yaml"),
    ]
    matrices, operators, targets = found["matrices"], found["operators"], found["targets"]
    assert matrices["int8"] == {
        **{"name": "int8", "provider": "project", "file": "matrices/int8.yaml", "in_all": True},
        **{"workloads": 4, "cases": 4, "fast_cases": 4, "operators": ["conv2d"], "targets": ["good"]},
        "error": None,
    }
    assert (matrices["large"]["provider"], matrices["large"]["in_all"]) == ("bundled", False)
    assert matrices["conv2d"]["cases"] > matrices["conv2d"]["fast_cases"] > 0
    assert {"llvm", "mkl", "good"} <= set(operators["conv2d"]["targets"])
    assert (operators["scale"]["provider"], operators["scale"]["targets"]) == ("project", ["good"])
    assert (targets["good"]["status"], targets["good"]["operators"]) == ("available", ["conv2d", "scale"])
    assert (targets["llvm"]["status"], targets["library"]["status"]) == ("broken", "needs options")
    assert "no libLLVM" in targets["llvm"]["reason"]


def test_sizes_and_targets_agree_with_the_plan(workspace):
    found = listed(workspace, "fp8", "llvm  -mcpu=znver4", "cuda", "--host=x86-avx2")
    cases = workspace.plan("--matrix=fp8", "--fast")
    assert (list(found["matrices"]), found["operators"]) == (["fp8"], {})
    assert found["matrices"]["fp8"]["fast_cases"] == len(cases)
    assert {name: each["status"] for name, each in found["targets"].items()} == {
        "llvm -mcpu=znver4": "unavailable",
        "cuda": "unavailable",
    }


def test_an_operators_details_keep_its_own_text(workspace, monkeypatch):
    workspace.kernels(OPERATOR)
    status, out, _ = workspace.command("list", "operators", "--own")
    assert (status, "\x1b" in out, out.count("\noperator ")) == (0, False, 1)
    pytest.LineMatcher(out.splitlines()).fnmatch_lines(
        [
            "operator scale (project)",
            "  notes        Multiplies by [[]bold]factor[[]/bold].",
            "  parameters   size      required    an integer above 0",
            "               factor    = Infinity  a number",
            "               rounding  = up        up, down",
            "               axes      optional    a list of 2",
            "  dtypes       float32",
            "operator conv2d (bundled)",
            "  own kernels  ops/mine.py:5",
        ]
    )


def test_a_mistyped_name_gets_a_suggestion(workspace):
    refusal = "opmatrix: error: unknown operator 'sofmax'; did you mean 'softmax'?\n"
    assert workspace.command("list", "operator", "sofmax") == (4, "", refusal)
