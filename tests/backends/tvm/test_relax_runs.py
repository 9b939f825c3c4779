"""Relax modules in real runs: the examples of docs/relax.md, and a graph of several OpenCL kernels."""

import re
from pathlib import Path

from equipment import need
from workspace import table

PAGE = (Path(__file__).parents[3] / "docs" / "relax.md").read_text()
EXAMPLES = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))

# With apache-tvm-ffi 0.1.16, TVM crashes if it writes a database. So this one is in memory.
DATABASE = """
def database(work_dir, allow_missing):
    from types import SimpleNamespace
    import tvm
    from tvm.s_tir import Schedule, meta_schedule

    square = opmatrix.Tensor((8, 8), "float32")
    module = graph(SimpleNamespace(inputs=lambda: {"a": square, "b": square}), None)
    target = tvm.target.Target.current()
    (task,) = meta_schedule.relax_integration.extract_tasks(tvm.relax.get_pipeline("zero")(module), target)
    schedule = Schedule(workload := task.dispatched[0])
    schedule.parallel(schedule.get_loops(schedule.get_sblock("matmul"))[0])
    made = meta_schedule.database.MemoryDatabase()
    workload = made.commit_workload(workload)
    made.commit_tuning_record(meta_schedule.database.TuningRecord(schedule.trace, workload, [1.0], target))
    return made


@opmatrix.tvm_kernel("matmul", name="in-memory")
def in_memory(params, target):
    from tvm.s_tir import meta_schedule

    meta_schedule.database.JSONDatabase = database
    return tuned(params, target)


@opmatrix.tvm_kernel("matmul", name="nameless")
def nameless(params, target):
    import tvm

    function = graph(params, target)["main"].without_attr("global_symbol")
    return tvm.IRModule({"first": function, "second": function})


opmatrix.tvm_kernel("matmul", name="taller")(lambda params, _: graph(params.model_copy(update={"m": 9}), _))
"""

STAGES = """
@opmatrix.tvm_kernel("add", name="stages")
def stages(params, target):
    import numpy as np
    from tvm import relax, tirx
    from tvm.relax import op

    rows = tirx.Var("rows", "int64")
    a, b = (relax.Var(name, relax.TensorType((rows, 3), params.dtype)) for name in "ab")
    backwards = relax.const(np.int32([2, 1, 0]))
    builder = relax.BlockBuilder()
    with builder.function("main", [a, b]):
        flat = [op.reshape(op.take(each, backwards, 1), (rows * 3,)) for each in (a, b)]
        total = op.take(op.reshape(op.add(*flat), (rows, 3)), backwards, 1)
        builder.emit_func_output(op.memory.view(op.concat([total, a]), (rows, 3)))
    return builder.get()
"""


def kept(workspace, pattern):
    (path,) = (workspace.path / "kept").glob(pattern)
    return path.read_text()


def test_a_graph_a_tuned_graph_and_two_mistakes(workspace):
    workspace.write("ops/mine.py", EXAMPLES + DATABASE)
    targets = ", ".join(f"llvm -kernel={name}" for name in ("graph", "in-memory", "nameless", "taller"))
    workspace.write(
        "matrices/m.yaml", f"suites: {{op: matmul, targets: [{targets}], axes: {{m: [8, 5], k: 8, n: 8}}}}"
    )
    result = workspace.run("--matrix=m", "--matrix-keep=kept", "-k", "m8 or memory")
    rows = [{"passed": 1}, {"passed": 1, "failed": 1}, {"failed": 1}, {"failed": 1}]
    assert list(table(result).values()) == rows
    assert "T.parallel" in kept(workspace, "*m8*memory/kernel.tir.py")
    result.stdout.fnmatch_lines_random(
        [
            "error: LookupError: tuning_logs has no record for this workload*",
            "error: *a PrimFunc or a Relax function called main; it has the Function *, the Function *",
            "signature: a has the shape (9, 8), expected (8, 8)",
        ]
    )


def test_opencl_keeps_a_dlight_schedule_and_follows_a_graph(workspace, host):
    need(host, "pyopencl", "opencl")
    workspace.write("ops/mine.py", EXAMPLES + STAGES)
    workspace.write(
        "matrices/m.yaml",
        """
        suites:
          - op: matmul
            targets: [opencl -kernel=fallback, opencl -kernel=relax]
            workloads: {m: 8, k: 8, n: 8}
          - {op: add, targets: opencl -kernel=stages, workloads: {shape: [5, 3], dtype: bfloat16}}
        """,
    )
    result = workspace.run("--matrix=m", "--matrix-keep=kept")
    assert list(table(result).values()) == [{"passed": 1}] * 3
    assert "__local" in kept(workspace, "*relax/kernel.cl")
    assert "__local" not in kept(workspace, "*fallback/kernel.cl")
