"""One proof over real kernels, compiled by TVM for several machines. Nothing is executed."""

import pytest

from equipment import need
from opmatrix.commands.audit.prove.features import SPECIALS
from opmatrix.commands.audit.prove.proof import prove
from opmatrix.results.findings.finding import Kind
from proving import plan_matrices, unwatched, write_project
from workspace import Workspace

ARCH_OF = {each.name: arch for arch, specials in SPECIALS.items() for each in specials}
ON_MACOS = ("fp16", "bf16", "dotprod", "i8mm")
"""Apple's syntax differs."""
ASKING = [
    *((f"{arch}-linux-gnu", name) for name, arch in ARCH_OF.items()),
    *(("arm64-apple-darwin", name) for name in ON_MACOS),
]

KERNELS = (Workspace.support / "proof_kernels.py").read_text()
TRIPLES = ("x86_64-linux-gnu", "aarch64-linux-gnu", "arm64-apple-darwin", "armv7-linux-gnueabihf")
SCHEDULES = ("twice", "renamed", "constant", "parallel")
CPU_SCHEDULES = (*SCHEDULES, "sine", "cosine")
"""The last two differ in nothing but a relocation."""


def matrix(shape, targets, rest=""):
    """Each has a shape of its own, so that no two share a workload."""
    listed = "".join(f"\n  - {each}" for each in targets)
    return f"targets:{listed}\nsuites: [{{op: relu, workloads: {{shape: {shape}}}}}]\n{rest}"


def asking(triple, feature, kernel):
    return f"llvm -mtriple={triple} -mattr=+{feature} -kernel={kernel}"


X86 = "llvm -mtriple=x86_64-linux-gnu"
MATRICES = {
    "schedules": matrix(
        8, (f"llvm -mtriple={triple} -kernel={name}" for triple in TRIPLES for name in CPU_SCHEDULES)
    ),
    "opencl": matrix(9, (f"opencl -kernel={name}" for name in SCHEDULES)),
    "options": matrix(
        64,
        [
            *(f"{X86} {each}" for each in ("-mcpu=skylake-avx512", "-mcpu=cascadelake", "-mcpu=haswell")),
            *(f"{X86} -mcpu=haswell -num-cores=4", f"{X86} -mcpu=haswell -opt-level=0"),
            *(f"llvm -mtriple=aarch64-linux-gnu {each}" for each in ("", "-mattr=+sve")),
            *(f"llvm -mtriple=riscv64-linux-gnu {each}" for each in ("", "-mattr=+zicbom")),
        ],
    ),
    "features": matrix(
        128,
        [
            *(
                asking(triple, name, kernel)
                for triple, name in ASKING
                for kernel in (f"uses_{name}", "scalar")
            ),
            asking("x86_64-linux-gnu", "avx512f", "uses_avx2"),
            asking("x86_64-linux-gnu", "avx512_fp16", "uses_avx512f"),
            asking("aarch64-linux-gnu", "fp16", "widens"),
        ],
    ),
    "broken": matrix(
        10,
        (f"{X86} -mattr=+avx2 -kernel={name}" for name in ("raises", "crashes", "excused")),
        rest="known_failures: [{where: {op: relu}, check: error, match: IndexError, reason: r}]",
    ),
    "hanging": matrix(11, [f"{X86} -mattr=+avx2 -kernel=hangs"]),
    "cuda": matrix(12, (f"cuda -kernel={name}" for name in ("twice", "renamed", "constant"))),
}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    files = {f"matrices/{name}.yaml": text for name, text in MATRICES.items()}
    project = write_project(tmp_path_factory.mktemp("prove"), {"ops/mine.py": KERNELS, **files})
    return project, plan_matrices(project, ["cuda"])


@pytest.fixture(scope="module")
def proof(planned):
    project, matrices = planned
    cases = [each for name, own in matrices.items() if name != "hanging" for each in own]
    return prove(project, cases, {}, workers=1, timeout=120, progress=unwatched)


def found(proof, name, kind):
    """The targets, as spelled, with their topics."""
    lines = MATRICES[name].splitlines()
    own = [each for each in proof.findings if each.where.source == f"matrices/{name}.yaml"]
    return {(lines[each.where.line - 1][4:].strip(), each.topic) for each in own if each.kind is kind}


def test_a_loop_variable_is_no_code_but_a_constant_a_schedule_and_a_callee_are(proof):
    assert found(proof, "schedules", Kind.SAME_CODE) == {
        (f"llvm -mtriple={each} -kernel=renamed", f"llvm -mtriple={each} -kernel=twice") for each in TRIPLES
    }


def test_opencl_is_compared_by_its_source(proof):
    assert found(proof, "opencl", Kind.SAME_CODE) == {("opencl -kernel=renamed", "opencl -kernel=twice")}


def test_cuda_is_compared_by_its_cubin(proof, host):
    need(host, "nvcc")
    assert found(proof, "cuda", Kind.SAME_CODE) == {("cuda -kernel=renamed", "cuda -kernel=twice")}


def test_options_and_features_that_change_no_code(proof):
    arm, riscv = (f"llvm -mtriple={each}-linux-gnu" for each in ("aarch64", "riscv64"))
    assert found(proof, "options", Kind.SAME_CODE) == {
        (f"{X86} -mcpu=cascadelake", f"{X86} -mcpu=skylake-avx512"),
        (f"{X86} -mcpu=haswell -num-cores=4", f"{X86} -mcpu=haswell"),
        (f"{arm} -mattr=+sve", arm),
        (f"{riscv} -mattr=+zicbom", riscv),  # its build attributes list the feature
    }
    assert found(proof, "options", Kind.UNUSED_FEATURE) == {(f"{arm} -mattr=+sve", "sve")}


@pytest.mark.parametrize(("triple", "feature"), ASKING)
def test_a_feature_is_unused_only_where_no_instruction_has_it(proof, triple, feature):
    unused = found(proof, "features", Kind.UNUSED_FEATURE)
    assert (asking(triple, feature, "scalar"), feature) in unused
    assert (asking(triple, feature, f"uses_{feature}"), feature) not in unused
    assert not any("matrices/features.yaml" in each for each in (*proof.failures, *proof.notes))


def test_the_instructions_of_a_lesser_feature_are_no_use(proof):
    assert found(proof, "features", Kind.UNUSED_FEATURE) >= {
        (asking("x86_64-linux-gnu", "avx512f", "uses_avx2"), "avx512f"),
        (asking("x86_64-linux-gnu", "avx512_fp16", "uses_avx512f"), "avx512_fp16"),
        (asking("aarch64-linux-gnu", "fp16", "widens"), "fp16"),
    }


def test_a_failure_is_no_evidence(proof):
    assert not [each for each in proof.findings if "broken" in each.where.source]
    raised, crashed = proof.failures
    assert raised.startswith("matrices/broken.yaml::relu-10-fp32-llvm-x86_64-linux-gnu-avx2-kernel_raises")
    assert raised.endswith("didn't compile: ZeroDivisionError: division by zero")
    assert "kernel=crashes" in crashed
    assert "SIGABRT" in crashed
    [note] = [each for each in proof.notes if "nvcc" not in each]
    assert "kernel=excused" in note
    assert note.endswith("has no code to read: a known failure (r)")


def test_a_hang_is_a_failure(planned):
    project, matrices = planned
    proof = prove(project, matrices["hanging"], {}, workers=2, timeout=0.1, progress=unwatched)
    assert (proof.findings, proof.compiled, proof.notes) == ([], 1, [])
    assert proof.failures[0].endswith("didn't compile: the worker gave no answer in 0.1 s")
