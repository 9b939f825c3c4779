import subprocess
import sys

import pytest

from equipment import need
from native import RELU, build_library, relu
from workspace import repeat_arguments, results, table

TARGET = "library -path=libk.so"
EXPORTING = """
import tvm
from tvm import s_tir, te

data = te.placeholder((te.var("n"),))
function = te.create_prim_func([data, te.compute(data.shape, lambda i: te.max(0.0, data[i]), name="out")])
plan = s_tir.Schedule(function.with_attr("global_symbol", "relu"))
plan.parallel(plan.get_loops(plan.get_sblock("out"))[0])
tvm.compile(plan.mod, target="llvm").export_library("libk.so")
"""


@pytest.fixture(autouse=True)
def _compiler(host):
    need(host, "gcc")


def test_the_example_is_held_to_the_bundled_matrices(workspace):
    build_library(workspace, "")
    result = workspace.run(
        *("--matrix=fused", "--matrix=float", f"--matrix-target={TARGET}", "--matrix-results=r.jsonl"),
        *("-k", "log_exp_add or (softmax and not reduction_lengths)"),
    )
    assert result.ret == 0
    seen = {
        (each["op"], each["params"]["dtype"], each["outcome"], each["reason"] or each["implementation"])
        for each in results(workspace.path / "r.jsonl").values()
    }
    assert {each for each in seen if each[1] == "float32"} == {
        ("log_exp_add", "float32", "passed", "__tvm_ffi_log_exp_add_fp32"),
        ("softmax", "float32", "passed", "__tvm_ffi_softmax_fp32"),
        ("softmax", "float32", "unsupported", "softmax takes only the last axis"),
    }
    assert {each[2] for each in seen if each[1] != "float32"} == {"unsupported"}


def test_a_fault_is_caught_repeated_from_another_folder_and_shrunk(workspace, monkeypatch):
    workspace.write("pytest.ini", "[pytest]")
    workspace.write("matrices/m.yaml", RELU.replace("64", "67"))
    build_library(workspace, relu(count="size_from(tensor(args[0]), 0) / 4 * 4"))
    monkeypatch.chdir(workspace.path / "matrices")
    result = workspace.run("--matrix=m")
    result.stdout.fnmatch_lines(["*where: axis 0: 64..66 of 67", "repeat *"])
    status, out, _ = workspace.command("shrink", *repeat_arguments(result))
    assert (status, "{shape: [], pinned: true}" in out) == (0, True)


def test_parameters_arrive_in_the_order_asked_for(workspace):
    source = """#include <stdio.h>
    EXPORT(conv2d_params) {
      return TVMFFIAnyViewToOwnedAny(&(TVMFFIAny){kTVMFFIRawStr, .v_c_str = "relu stride layout"}, result);
    }
    EXPORT(conv2d) {
      char text[99];
      const char *layout = args[6].type_index == kTVMFFIRawStr ? args[6].v_c_str : args[6].v_bytes;
      sprintf(text, "%d: %ld %ld %ld %s", count, args[3].v_int64, args[4].v_int64, args[5].v_int64, layout);
      TVMFFIErrorSetRaisedFromCStr("ValueError", text);
      return -1;
    }"""
    build_library(workspace, source)
    workspace.matrix(TARGET, suite="axes: {stride: [[2, 3]], relu: true, layout: NHWC}")
    workspace.run("--matrix=m").stdout.fnmatch_lines(["error: ValueError: 7: 1 2 3 NHWC (*"])


def test_declining_some_values_is_an_error(workspace):
    workspace.write("matrices/m.yaml", RELU)
    decline = 'if (in[0] != in[0]) return TVMFFIErrorSetRaisedFromCStr("NotImplementedError", "NaN"), -1'
    build_library(workspace, relu(decline))
    result = workspace.run("--matrix=m")
    assert table(result) == {TARGET: {"failed": 1}}
    result.stdout.fnmatch_lines(["*took this workload, and then declined some values: NaN"])


def test_a_library_that_does_not_load_is_an_error(workspace):
    workspace.write("matrices/m.yaml", RELU)
    build_library(workspace, "void gone(void);\n" + relu("gone()"))
    workspace.run("--matrix=m").stdout.fnmatch_lines(["error: Broken: can't load *undefined symbol: gone*"])
    assert "needs its file" in workspace.refusal("--matrix=m", "--matrix-target=library")


def test_a_library_that_tvm_exported_runs(workspace):
    subprocess.run([sys.executable, "-c", EXPORTING], cwd=workspace.path, check=True)
    workspace.write("matrices/m.yaml", RELU)
    assert table(workspace.run("--matrix=m")) == {TARGET: {"passed": 1}}


def test_the_doctor_tries_another_workload_when_one_is_declined(workspace):
    build_library(workspace, "")
    rows = "[{shape: [2, 2], axis: 0}, {shape: [3, 5]}]"
    workspace.write("matrices/m.yaml", f"targets: [{TARGET}]\nsuites: {{op: softmax, workloads: {rows}}}")
    assert workspace.doctor("--matrix=m")[1][TARGET]["health"] == "ok"
