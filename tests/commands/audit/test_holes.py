import pytest

from audits import brief, by_line
from opmatrix.commands.audit.stale import _outgrown


def test_what_no_job_executes_on_its_own_hardware(workspace):
    workspace.write(
        "matrices/base.yaml",
        """
        targets:
          - llvm
          - llvm -device=arm_cpu
          - llvm -mcpu=sapphirerapids
          - cuda
          - mkl
          - metal
        suites:
          - {op: relu, axes: {shape: [7, 8], dtype: [float32, bfloat16]}}
          - {op: matmul, workloads: {m: 2, k: 3, n: 4}, exclude: {kind: metal}}
          - op: exp
            targets: [llvm -mcpu=haswell]
            requires: avx512_bf16
            workloads: {shape: 5}
        """,
    )
    workspace.write("matrices/m.yaml", "extends: base\n")  # so base needs no job
    workspace.write("matrices/forgotten.yaml", "targets: llvm\nsuites: {op: log, workloads: {shape: 5}}\n")
    workspace.write(
        "ci/jobs.yaml",
        """
        jobs:
          x86: {host: x86-avx2, matrices: m, libraries: [mkl, nvcc], emulate: true}
          spare: {host: x86-avx2, matrices: m}
        """,
    )
    audit = workspace.audit()
    assert brief(audit) == [
        ("ci/jobs.yaml", 3, "stale", 0),
        ("matrices/base.yaml", 3, "only-emulated", 5),
        ("matrices/base.yaml", 4, "not-executed", 5),
        ("matrices/base.yaml", 5, "only-compiled", 5),
        ("matrices/base.yaml", 6, "not-executed", 4),
        ("matrices/base.yaml", 7, "not-executed", 4),
        ("matrices/base.yaml", 12, "not-executed", 1),
        ("matrices/forgotten.yaml", 1, "not-executed", 1),
    ]
    found = by_line(audit, "matrices/base.yaml")
    hosts = {line: found[line]["remedy"].split("'")[1] for line in (3, 4, 5, 12)}
    assert hosts == {3: "host: aarch64", 4: "host: x86-amx", 5: "host: cuda", 12: "host: x86-avx512"}
    assert "amx_bf16" in found[4]["message"]
    assert [(each["op"], each["dtype"]) for each in found[6]["operators"]] == [
        ("relu", "bfloat16"),
        ("relu", "float32"),
    ]

    workspace.write(
        "ci/jobs.yaml",
        """
        jobs:
          x86: {host: x86-amx, matrices: [m, forgotten], emulate: true}
          arm: {host: aarch64, matrices: m}
          gpu: {host: cuda, matrices: m}
        """,
    )
    assert [each[1:3] for each in brief(workspace.audit())] == [
        (3, "duplicate-target"),
        (6, "not-executed"),
        (7, "not-executed"),
    ]


def test_a_job_that_lacks_only_a_library_is_told_to_list_it(workspace):
    workspace.write("matrices/m.yaml", "targets: [llvm, cuda]\nsuites: [{op: relu, axes: {shape: 7}}]")
    workspace.write("ci/jobs.yaml", "jobs: {gpu: {host: cuda, matrices: m, libraries: []}}")
    [finding] = workspace.audit()["findings"]
    assert "a job with 'host: cuda' whose 'libraries' list what is missing" in finding["remedy"]


def test_stale_entries_are_findings_where_a_run_would_refuse_them(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets: [llvm, llvm -mcpu=haswell]
        suites:
          - op: relu
            axes: {shape: [7, 8], dtype: [float32, float16]}
            exclude:
              - {shape: 9}
              - {shape: 8, dtype: float16}
        exclude:
          - {target: mkl}
          - {shape: 7, tvm: "<0.9"}
          - {shape: 7, tvm: ">=99"}
          - {shape: 7, arch: riscv64}
        known_failures:
          - {where: {dtype: bfloat16}, check: exact, reason: gone}
          - {where: {op: conv2d}, check: exact, reason: no suite}
          - {where: {shape: 8, dtype: float16}, check: special, reason: excluded}
          - {where: {shape: 7}, check: exhaustive, reason: too short for it}
          - {where: {shape: 7}, check: special, reason: expired, flaky_until: 2020-01-01}
          - {where: {shape: 7}, check: special, reason: alive, flaky_until: 2999-01-01}
          - {where: {shape: 7}, check: crash, reason: cancelled, unless: {op: relu}}
          - where: {shape: 7}
            check: error
            reason: alive
            unless: {shape: 8}
          - {where: {op: exp}, check: special, reason: for the matrix that extends this one}
          - {where: {target: good}, check: error, reason: for --matrix-target}
        """,
    )
    workspace.write("matrices/n.yaml", "extends: m\nsuites: {op: exp, workloads: {shape: 5}}\n")
    workspace.write("ci/jobs.yaml", "jobs: {x86: {host: x86-avx2, matrices: [m, n]}}\n")
    workspace.kernels()
    found = by_line(workspace.audit())
    assert {each["kind"] for each in found.values()} == {"stale"}
    causes = {
        6: "exclude {shape: 9} matches no case (so a run refuses the matrix)",
        9: "the matrix has no target 'mkl'",
        10: "is for TVM <0.9, and this is ",
        12: "is for riscv64",
        14: "matches no case",
        15: "no suite of conv2d",
        16: "every case that it names is excluded",
        17: "none of its cases has the exhaustive check",
        18: "was flaky until 2020-01-01",
        20: "each of its cases is an exception",
        24: "cancels the known failure for no case",
    }
    assert found.keys() == causes.keys()
    assert [line for line, cause in causes.items() if cause not in found[line]["message"]] == []
    assert "matrices/m.yaml:6: this filter matches no case" in workspace.refusal("--matrix=m")


@pytest.mark.parametrize(
    ("specifiers", "outgrown"),
    [
        *((each, True) for each in ("<0.27", "<=0.26", "==0.26.*", "~=0.26.1", ">=0.20,<0.25")),
        *((each, False) for each in ("", "<0.28", "==0.27.*", "==0.28.*", ">=0.28,<0.30", "!=0.27.*")),
    ],
)
def test_only_an_entry_for_earlier_versions_is_outgrown(specifiers, outgrown):
    assert _outgrown(specifiers, "0.27.0.post1") is outgrown
