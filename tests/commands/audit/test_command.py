from audits import brief


def test_a_proof_and_a_python_suite_in_one_audit(workspace):
    workspace.write(
        "matrices/m.yaml",
        """
        targets:
          - llvm -mtriple=aarch64-linux-gnu
          - llvm -mtriple=aarch64-linux-gnu -mattr=+sve  # opmatrix: accept unused-feature[sve]: for later
          - llvm -mcpu=haswell
        suites: {op: relu, axes: {shape: [32, 64]}}
        """,
    )
    workspace.write(
        "old/test_old.py",
        """
        import gone

        def test_both():
            for target in ["llvm", "llvm -device=arm_cpu"]:
                gone.check(target)

        def test_accepted():
            # opmatrix: accept repeated-target: it has a schedule of its own
            for target in ["llvm", "llvm -device=arm_cpu"]:
                gone.check(target)
        """,
    )
    workspace.write("old/test_broken.py", "print 'python 2'\n")
    audit = workspace.audit("--prove", "--host=x86-avx2", "--tests", "old")
    assert brief(audit) == [
        ("matrices/m.yaml", 3, "same-code", 2),
        ("old/test_broken.py", 1, "unreadable", None),
        ("old/test_old.py", 4, "repeated-target", 1),
    ]
    assert [(each["line"], each["kind"]) for each in audit["accepted"]] == [
        (3, "unused-feature"),
        (9, "repeated-target"),
    ]
    assert (audit["findings"][0]["estimated"], audit["failures"]) == (True, [])


def test_a_bundled_comment_does_not_excuse_a_projects_own_schedule(workspace):
    workspace.write(
        "matrices/m.yaml",
        "extends: fused\nexclude: [{op: matmul_bias_relu}, {dtype: float32}, {kind: llvm, arch: x86_64}]",
    )
    workspace.write(
        "ops/mine.py",
        """
        import opmatrix

        @opmatrix.tvm_kernel("log_exp_add", kinds="llvm", supports=lambda params: params.shape == (32,))
        def mine(params, target):
            from tvm import te, topi

            a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
            return te.create_prim_func([a, b, topi.log(topi.exp(topi.add(a, b)))])
        """,
    )
    audit = workspace.audit("--prove", "--host=aarch64-sve")
    found = [(each["file"], each["kind"], each["topic"]) for each in audit["findings"]]
    assert ("opmatrix/matrices/fused.yaml", "unused-feature", "bf16") in found
    assert audit["accepted"] == []
