"""What a proof compiles and reports, with a made-up compiler."""

import re
from dataclasses import replace

import pytest

from opmatrix import Target
from opmatrix.base.checks import Check, Finding
from opmatrix.commands.audit.prove.claims import Absent, Compiled, Failed, key_of
from opmatrix.commands.audit.prove.features import SPECIALS
from opmatrix.commands.audit.prove.proof import prove_with
from opmatrix.results.findings.finding import Kind
from proving import plan_matrices, unwatched, write_project

EVERY_FEATURE = frozenset(each.name for specials in SPECIALS.values() for each in specials)
SUITES = """
suites:
  - {op: relu, axes: {shape: [300, 1, 20], dtype: [float32, bfloat16]}}
  - {op: exp, axes: {shape: [5, 6]}}
"""


def matrix(*targets, suites=SUITES):
    return "targets:\n" + "".join(f"  - {each}\n" for each in targets) + suites


MATRICES = {
    "three": matrix("llvm", "llvm -num-cores=2", "llvm -opt-level=2"),
    "declared": matrix("llvm", "llvm -device=arm_cpu", "llvm -mcpu=x86-64", "cuda", "cuda -arch=sm_90"),
    "jit": matrix("llvm", "llvm -jit=mcjit"),
    "arm_first": matrix("llvm -device=arm_cpu -mattr=+crc", "llvm"),
    "native": matrix("llvm -mcpu=native", "llvm -mcpu=haswell -num-cores=2"),
    "elsewhere": matrix("llvm -num-cores=3", suites="suites: [{op: relu, axes: {shape: [1, 20, 21]}}]"),
    "lakes": matrix("llvm -mcpu=cooperlake", "llvm -mcpu=skylake-avx512"),
    "named": matrix(
        "llvm -device=arm_cpu -mattr=+dotprod",
        "{target: llvm -mcpu=haswell, requires: [avx512_vnni]}",
        "llvm -mcpu=neoverse-n1",
        "llvm -mtriple=aarch64-apple-darwin -mcpu=native",
    ),
    "gpus": matrix("cuda", "cuda -fast-math"),
}


@pytest.fixture(scope="module")
def matrices(tmp_path_factory):
    files = {f"matrices/{name}.yaml": text for name, text in MATRICES.items()}
    project = write_project(tmp_path_factory.mktemp("search"), files)
    return plan_matrices(project, ["x86-avx2", "x86-avx512", "aarch64"])


@pytest.fixture(params=[1, 3], ids="{}-workers".format)
def run(request, matrices):
    """`code` gives a case's build. By default all are the same, and use every feature."""

    def run(*names, code=lambda planned: None, progress=unwatched, uncompiled=()):
        orders = []

        def build(order):
            orders.append(order)
            built = code(order.planned) or Compiled("same", EVERY_FEATURE)
            if not isinstance(built, Compiled):
                return built
            return Compiled(built.digest if order.digest else "", built.features if order.features else set())

        cases = [each for name in names for each in matrices[name]]
        proof = prove_with(build, cases, dict(uncompiled), workers=request.param, progress=progress)
        assert len({key_of(each.planned) for each in orders}) == len(orders)
        run.compiled = [each.planned for each in orders] if request.param == 1 else None
        return proof

    return run


def where(planned, *words):
    text = f"{planned.case.name} {planned.resolved.target}"
    return all(word in text for word in words)


def differing(*words):
    return lambda planned: where(planned, *words) and Compiled("other", EVERY_FEATURE)


def test_each_later_target_is_reported_against_the_first(run):
    steps = []
    proof = run("three", progress=lambda *step: steps.append(step))
    second, third = proof.findings
    assert [(each.where.line, each.related[0].line, each.topic) for each in proof.findings] == [
        (3, 2, "llvm"),
        (4, 2, "llvm"),
    ]
    assert second.scope == {("relu", "float32"): 3, ("relu", "bfloat16"): 3, ("exp", "float32"): 2}
    assert second.message == (
        "llvm -num-cores=2 compiles to the same machine code as llvm: "
        "8 cases compared, for aarch64-linux-gnu, x86_64-linux-gnu"
    )
    assert (second.kind, second.cases, second.remedy) == (Kind.SAME_CODE, 8, "drop llvm -num-cores=2")
    assert third.subject == "three: llvm -opt-level=2 = llvm"
    assert [each.case.declared.spelling for each in third.wasted] == ["llvm -opt-level=2"] * 16
    assert (proof.compiled, steps[0], steps[-1]) == (48, (0, 48), (48, 48))


def test_one_difference_on_one_machine_takes_its_operator_and_dtype_out(run):
    first = run("three", code=differing("relu-300-bf16", "num-cores", "x86_64")).findings[0]
    assert first.scope == {("relu", "float32"): 3, ("exp", "float32"): 2}
    assert first.remedy == "add to exclude: [{target: llvm -num-cores=2, op: [relu, exp], dtype: float32}]"


def test_a_difference_costs_only_the_cheapest_workload(run):
    proof = run("three", code=lambda planned: Compiled(planned.resolved.identity))
    assert proof.findings == []
    if run.compiled is not None:
        assert sorted(each.case.workload.id for each in run.compiled) == sorted(
            ["relu-1-fp32", "relu-1-bf16", "exp-5-fp32"] * 3
        )


@pytest.mark.parametrize("name", ["declared", "jit"])
def test_targets_that_can_have_no_twin_are_not_compiled(run, name):
    assert run(name) == ([], 0, [], [])


def test_the_remedy_keeps_the_architecture_that_the_twin_lacks(run):
    [finding] = run("arm_first").findings
    assert finding.remedy == (
        "add to exclude: [{target: llvm, op: relu, dtype: [bfloat16, float32], arch: aarch64}, "
        "{target: llvm, op: exp, dtype: float32, arch: aarch64}]; "
        "or keep it in place of llvm -device=arm_cpu -mattr=+crc, which runs only on CPUs with crc"
    )


def test_native_is_a_twin_only_if_it_is_on_every_host(run):
    assert [each.topic for each in run("native").findings] == ["llvm -mcpu=native"]
    assert run("native", code=differing("cooperlake")).findings == []


def test_a_twin_in_another_matrix(run):
    alone, together = run("three").findings, run("three", "elsewhere").findings
    assert together[:2] == alone
    [finding] = together[2:]
    assert finding.subject == "elsewhere: llvm -num-cores=3 = llvm in the matrix three"
    assert (str(finding.related[0]), finding.cases) == ("matrices/three.yaml:2", 2)
    assert "take it off only the rows that both have" in finding.remedy


@pytest.mark.parametrize("build", [Failed(Finding(Check.CRASH, "it died")), Absent("it declines")], ids=repr)
def test_cases_without_code_are_not_identical(run, build):
    proof = run("three", code=lambda planned: where(planned, "exp-6", "aarch64") and build)
    assert [set(each.scope) for each in proof.findings] == [{("relu", "float32"), ("relu", "bfloat16")}] * 2
    assert (len(proof.failures), len(proof.notes)) == ((3, 0) if isinstance(build, Failed) else (0, 3))


def plain(planned):
    return Compiled(planned.resolved.identity)


def unused(proof):
    return {(each.where.line, each.topic): each for each in proof.findings}


def test_a_cpus_features_are_expected_where_they_suit(run):
    findings = unused(run("lakes", code=plain))
    assert {key: each.cases for key, each in findings.items()} == {
        (2, "avx512f"): 8,
        (2, "avx512_bf16"): 3,
        (3, "avx512f"): 8,
    }
    bf16 = findings[2, "avx512_bf16"]
    assert (bf16.kind, bf16.scope, bf16.wasted) == (Kind.UNUSED_FEATURE, {("relu", "bfloat16"): 3}, ())
    assert bf16.message == (
        "llvm -mcpu=cooperlake never uses avx512_bf16: "
        "3 cases compiled, for x86_64-linux-gnu, and none has a bf16 instruction"
    )


def test_a_named_feature_is_expected_of_any_case(run):
    proof = run("named", code=plain)
    assert {key: re.sub(r".*, or ", "", each.remedy) for key, each in unused(proof).items()} == {
        (2, "dotprod"): "drop +dotprod from -mattr",
        (3, "avx2"): "choose a target without avx2",
        (3, "avx512_vnni"): "drop avx512_vnni from requires",
    }
    assert [each.partition(":")[0] for each in proof.notes] == [
        "llvm -mtriple=aarch64-apple-darwin -mcpu=native was left out"
    ]


@pytest.mark.parametrize(
    ("build", "cases"),
    [
        (Compiled("", EVERY_FEATURE), None),
        (Failed(Finding(Check.TIMEOUT, "")), None),
        (Absent("declined"), 7),
    ],
    ids=["uses", "fails", "declines"],
)
def test_one_case_decides_for_its_target(run, build, cases):
    findings = unused(run("named", code=lambda planned: build if where(planned, "exp-5") else plain(planned)))
    assert getattr(findings.get((2, "dotprod")), "cases", None) == cases


def test_the_search_for_a_feature_stops_at_its_first_use(run):
    assert (
        run("named", code=lambda planned: Compiled(planned.resolved.identity, EVERY_FEATURE)).findings == []
    )
    if run.compiled is not None:
        assert [each.case.workload.id for each in run.compiled if where(each, "haswell")] == ["relu-300-fp32"]


def test_cuda_is_left_out_with_no_nvcc(run, backends, host):
    cause = backends["tvm"].why_not_compiled(Target("cuda"), replace(host, libraries={}))
    proof = run("gpus", uncompiled={"cuda": cause})
    assert proof == ([], 0, ["the cuda targets weren't compared: nvcc isn't installed"], [])
