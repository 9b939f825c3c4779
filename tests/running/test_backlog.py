"""Launches that share a message are each checked as if they came alone."""

import tempfile

import numpy as np
import pytest
from opmatrix.ops.elementwise.definition import Add

from judging import checks, launches, make_trials
from opmatrix.api.buffers import Buffers
from opmatrix.running.backlog import Backlog
from workspace import results


def run(workspace, body, shape=5):
    """`body` sees `launch`, counted from 1, and the right `out`. Gives the case's record."""
    workspace.write("matrices/m.yaml", f"targets: [x]\nsuites: {{op: add, axes: {{shape: {shape}}}}}")
    workspace.kernels(
        f"""
        seen = []
        @opmatrix.kernel("add", target="x")
        def add(params, a, b):
            seen.append(None)
            launch, out = len(seen), a + b
            with open("seen", "ab") as file:
                file.write(a.tobytes() + b.tobytes())
            {body}
            return out
        """
    )
    workspace.run("--matrix=m", "--matrix-results=r.jsonl", "--matrix-save=out", "--matrix-conditions=none")
    (record,) = results(workspace.path / "r.jsonl").values()
    return record


def planned(shape=5):
    """Each launch's check and inputs."""
    params = Add(shape=shape)
    trials = (
        trial for check in checks(params) for trial in make_trials(check, params, f"add-{shape}-fp32", 0)
    )
    return [(trial.check, inputs) for trial in trials for inputs in launches(trial)]


@pytest.mark.parametrize(("shape", "body"), [(5, ""), (3000, ""), (30000, ""), (5, "a[0] = 77")])
def test_the_kernel_gets_every_launch_once_and_in_order(workspace, shape, body):
    record = run(workspace, body, shape)
    assert record["outcome"] == ("failed" if body else "passed")
    expected = b"".join(array.tobytes() for _, inputs in planned(shape) for array in inputs)
    assert (workspace.path / "seen").read_bytes() == expected


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("out[2] = 77", "exact: 1 of 5 elements (20%) wrong"),
        ("b[4] = 77", "inputs: the kernel wrote to b: 1 of 5 elements (20%) changed"),
        (
            "ctypes.memset(a.ctypes.data - 1000, 0, 1)",
            "bounds: the kernel wrote 1 bytes before the start of a",
        ),
        ("ctypes.memset(b.ctypes.data + 20, 0, 2)", "bounds: the kernel wrote 2 bytes past the end of b"),
    ],
)
def test_a_fault_in_one_launch_of_many(workspace, fault, reason):
    assert run(workspace, f"if launch == 7: {fault}")["reason"] == reason


@pytest.mark.parametrize("ending", ["os.abort()", "1 / 0"])
def test_an_ending_names_its_check_and_keeps_what_was_found_before(workspace, ending):
    launch = 3 + [check for check, _ in planned()].index("random")
    record = run(workspace, f"out[0] += launch == 2; launch == {launch + 1} and {ending}")
    assert record["reason"].startswith("exact: 1 of 5 elements (20%) wrong; ")
    assert "on the inputs of the random check" in record["reason"]
    assert record["checks"] == ["exact"]
    (path,) = (each for each in workspace.path.glob("out/*/*") if each.name != "exact.npz")
    assert (np.load(path)["a"] == planned()[launch][1][0]).all()


def test_each_launch_finds_the_output_poisoned_and_its_fences_watched():
    with tempfile.TemporaryFile() as memory:
        buffers = Buffers(memory.fileno(), Add(shape=5))
        backlog, found = Backlog(buffers), []

        def launch():
            found.append(buffers.output.tobytes())
            buffers.output[...] = len(found)
            buffers.fences[-1].memory[0] = len(found) == 3

        backlog.put(dict.fromkeys("ab", np.ones((9, 5))), 9)
        backlog.launch_all(launch, 9)
        assert found[1:] == [b"\xff" * 20] * 2
        assert backlog.outputs(9)[0].tolist() == [[1] * 5, [2] * 5]
