from audits import brief, by_line

TARGETS = """
    targets:
      - llvm
      - llvm -device=arm_cpu
      - llvm -mcpu=haswell
      - {kind: llvm, mcpu: core-avx2}
      - llvm -mcpu=skylake-avx512
      - llvm -mcpu=skx
      - cuda
      - cuda -arch=sm_80
      - llvm
    suites:
      - {op: relu, axes: {shape: [7, 16, 33], dtype: [float32, float16]}}
    """


def test_targets_that_are_one_depend_on_the_host(workspace):
    workspace.write("matrices/m.yaml", TARGETS)
    on_x86 = workspace.audit("--host=x86-avx2")
    # On x86, -device=arm_cpu is AArch64 code; and with no GPU, nothing says that cuda is sm_80.
    assert brief(on_x86) == [("matrices/m.yaml", line, "duplicate-target", 6) for line in (5, 7, 10)]
    assert "can't execute llvm -device=arm_cpu, llvm -mcpu=skylake-avx512" in on_x86["notes"][0]

    found = by_line(workspace.audit("--host=aarch64", "--host=cuda", "--host=macos-arm64"))
    assert {line: each["related"][0]["line"] for line, each in found.items()} == {
        3: 2,
        5: 4,
        7: 6,
        9: 8,
        10: 2,
    }
    assert "on aarch64 and macos-arm64: both are llvm -mtriple=aarch64-linux-gnu" in found[3]["message"]
    assert "where the two differ" in found[3]["remedy"]
    assert "on cuda:" in found[9]["message"]
    assert ("on every host" in found[5]["message"], found[5]["remedy"]) == (True, "remove this target")
    assert found[3]["operators"] == [
        {"op": "relu", "dtype": each, "cases": 3} for each in ("float16", "float32")
    ]
    assert all(each["estimated"] is True and each["seconds"] > 0 for each in found.values())


def test_workloads_that_are_equal_once_normalised(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets: [llvm, llvm -mcpu=haswell]
        x-row: &row {in_channels: 3, size: 8, out_channels: 4, kernel: 3}
        suites:
          - op: conv2d
            axes: {dtype: [float32, float16]}
            workloads:
              - {<<: *row, padding: 1}
              - {<<: *row, padding: [1, 1, 1, 1]}
              - {<<: *row, padding: SAME, pinned: true}
              - {<<: *row, padding: [1, 1, 1, 0]}
          - op: conv2d
            workloads: {<<: *row, stride: 2}
            axes:
              padding:
                - 0
                - 2
                - VALID
          - op: conv2d
            targets: [mkl]
            workloads: {<<: *row, padding: 1}
          - &relu {op: relu, workloads: [{shape: 5}, {shape: [5]}]}
          - {op: exp, workloads: &rows [{shape: 5}]}
          - {op: exp, workloads: *rows}
          - {op: exp, targets: [llvm -mcpu=x86-64], workloads: [{shape: 5}, {shape: 6}]}
        """,
    )
    workspace.write(
        "matrices/n.yaml",
        """
        targets: [llvm -mcpu=core-avx2, onednn]
        suites:
          - op: conv2d
            workloads:
              - {in_channels: 3, size: [8, 8], out_channels: 4, kernel: [3, 3], padding: [1, 1]}
              - {in_channels: 3, size: 9, out_channels: 4, kernel: 3}
        """,
    )
    workspace.write("matrices/o.yaml", "extends: m\n")  # what it inherits is reported once, and is no repeat
    audit = workspace.audit("--host=x86-avx2")
    assert brief(audit) == [
        ("matrices/m.yaml", 8, "duplicate-workload", 4),
        ("matrices/m.yaml", 9, "duplicate-workload", 4),
        ("matrices/m.yaml", 17, "duplicate-workload", 2),
        ("matrices/m.yaml", 21, "duplicate-workload", 2),
        ("matrices/m.yaml", 23, "duplicate-workload", 2),
        ("matrices/m.yaml", 24, "duplicate-target", 1),
        ("matrices/n.yaml", 5, "duplicate-workload", 1),
    ]
    found = by_line(audit)
    assert [found[line]["related"][0]["line"] for line in (8, 9, 17, 21, 23)] == [7, 7, 15, 21, 22]
    assert found[8]["remedy"] == "remove this row; one of them is pinned, and must stay so"
    assert "this value of the axis padding" in found[17]["message"]
    assert found[24]["remedy"].startswith("it has other cases too, so give those to llvm")
    across = by_line(audit, "matrices/n.yaml")[5]
    assert across["related"] == [{"file": "matrices/m.yaml", "line": 7}]
    assert "exclude these on llvm -mcpu=core-avx2" in across["remedy"]


def test_cases_that_two_jobs_both_run(workspace):
    for name, shapes in (("m", "[7, 8]"), ("n", "[8, 9]")):
        text = f"targets: [llvm, cuda]\nsuites: [{{op: relu, axes: {{shape: {shapes}}}}}]\n"
        workspace.write(f"matrices/{name}.yaml", text)
    workspace.write(
        "ci/jobs.yaml",
        """
        jobs:
          x86: {host: x86-avx2, matrices: m}
          arm: {host: aarch64, matrices: m}
          gpu:
            host: cuda
            matrices: [m, n]
            targets:
              - llvm -mcpu=x86-64
        """,
    )
    found = by_line(workspace.audit(), "ci/jobs.yaml")
    assert {line: (each["kind"], each["cases"], each["topic"]) for line, each in found.items()} == {
        8: ("job-overlap", 2, "x86")
    }
    assert found[8]["remedy"] == "remove llvm -mcpu=x86-64 from the targets of gpu"

    workspace.write(
        "ci/jobs.yaml", "jobs:\n  x86: {host: x86-avx2, matrices: m}\n  gpu: {host: cuda, matrices: all}\n"
    )
    found = by_line(workspace.audit("--matrix=m", "--matrix=n"), "ci/jobs.yaml")
    assert {line: (each["kind"], each["cases"]) for line, each in found.items()} == {3: ("job-overlap", 1)}
    assert "remove their rows from n" in found[3]["remedy"]


def test_the_exclude_that_mends_a_partial_duplicate(workspace):
    text = """
        targets: [llvm, llvm -mcpu=x86-64]
        suites: {op: relu, axes: {shape: [7, 8], dtype: [float32, float16]}}
        exclude: {target: llvm, dtype: float16}
        """
    workspace.write("matrices/m.yaml", text)
    (finding,) = workspace.audit("--host=x86-avx2")["findings"]
    assert finding["remedy"] == "add to exclude: [{target: llvm -mcpu=x86-64, op: relu, dtype: float32}]"
