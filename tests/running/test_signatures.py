"""Several outputs, packed tensors, bool and int64, from the buffers to the findings and the saved arrays."""

import os
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import opmatrix
from opmatrix.api.applicable import checks_of
from opmatrix.api.buffers import Buffers
from opmatrix.api.registry import REGISTRY
from opmatrix.base.checks import MEMORY_CHECKS, Check
from opmatrix.base.conditions import View
from opmatrix.base.process.memory import anonymous_file
from opmatrix.matrix.model import Workload
from opmatrix.oracle.evidence import save_launch
from opmatrix.oracle.folding.choice import choose_fold
from opmatrix.running.conditions import conditions_for
from opmatrix.running.examination import Examination, WorkloadFixture
from opmatrix.running.messages import Task
from signatures import OPERATORS

with mock.patch.object(opmatrix, "operator", return_value=lambda params: params):
    exec(OPERATORS, defined := {})
Mixed, Successor, mixed = (defined[name] for name in ("Mixed", "Successor", "mixed"))


def examined(params, kernel):
    """Take `kernel(params, buffers)` through the checks and the conditions, as a worker does."""
    own = checks_of(params.arithmetic(), params.inputs(), *params.named_outputs().values())
    workload, memory = Workload("it", "op", params.model_dump_json(), (), 0, 0), anonymous_file()
    conditions = MEMORY_CHECKS | {Check.REPEAT}
    task = Task(workload, SimpleNamespace(inexact=0.0), None, own, 0, memory, None, True, False, ())
    with mock.patch.dict(REGISTRY.operators, op=SimpleNamespace(params=type(params))):
        fixture = WorkloadFixture(workload, 0, memory)
    examination = Examination(Task(**vars(task) | {"conditions": conditions}), fixture)
    for progress in examination.steps:
        if progress.condition:
            kernel(params, Buffers(memory, params, progress.condition))
        elif progress.upcoming:
            fixture.backlog.launch_all(lambda: kernel(params, fixture.buffers), progress.waiting)
    os.close(memory)
    return progress, examination


def right(params, buffers):
    for output, result in zip(buffers.outputs.values(), mixed(params, *buffers.inputs.values()), strict=True):
        output[...] = result


@pytest.mark.parametrize("shape", [(3, 6), (3, 5), (), (0, 3), (2, 40_000)])
def test_a_right_kernel_passes(shape):
    progress, _ = examined(Mixed(shape=shape), right)
    assert not progress.findings
    assert Check.IN_PLACE in progress.judged


def high_nibble_first(params, buffers):
    x, data = buffers.inputs.values()
    right(params, SimpleNamespace(inputs={"x": x, "codes": data >> 4 | data << 4}, outputs=buffers.outputs))


def pads_each_row(params, buffers):
    right(params, buffers)
    buffers.outputs["flipped"][2] |= 0xF0


def skips_an_output(params, buffers):
    outputs = buffers.outputs | {"positive": np.empty(params.shape, bool)}
    right(params, SimpleNamespace(inputs=buffers.inputs, outputs=outputs))


def skips_the_odd_nibble(params, buffers):
    last = buffers.outputs["flipped"][-1]
    right(params, buffers)
    buffers.outputs["flipped"][-1] = last


def true_is_all_ones(params, buffers):
    right(params, buffers)
    buffers.outputs["positive"].view("u1")[...] *= 0xFF


def overruns_an_output(params, buffers):
    right(params, buffers)
    region = buffers.output_regions[1]
    region.memory[region.front + region.tensor.nbytes] = 0


def clears_the_spare_nibble_of_an_input(params, buffers):
    right(params, buffers)
    buffers.inputs["codes"][-1] &= 0x0F


def takes_an_output_as_dense(params, buffers):
    right(params, buffers)
    positive = buffers.outputs["positive"]
    if positive.flags.f_contiguous:
        positive.T.flat = positive.flatten()


@pytest.mark.parametrize(
    ("kernel", "check", "start", "end"),
    [
        (high_nibble_first, "random", "output scaled: ", "wrong on ordinary inputs"),
        (pads_each_row, "random", "output flipped: 1 of 15 elements", "wrong on ordinary inputs"),
        (skips_an_output, "random", "output positive: 15 of 15 elements", "15 were never written"),
        (skips_the_odd_nibble, "random", "output flipped: 1 of 15 elements", "1 were never written"),
        (true_is_all_ones, "random", "output positive: ", "wrong on ordinary inputs"),
        (overruns_an_output, "bounds", "the kernel wrote 1 bytes", "past the end of the output positive"),
        (clears_the_spare_nibble_of_an_input, "inputs", "the kernel wrote to codes: 1 of 8", "changed"),
        (takes_an_output_as_dense, "strided", "output positive: ", "positive stored with the axes reversed"),
    ],
)
def test_a_faulty_kernel_fails(kernel, check, start, end):
    first = examined(Mixed(shape=(3, 5)), kernel)[0].findings[0]
    assert first.check == check
    assert first.summary.startswith(start)
    assert first.summary.endswith(end)


def test_the_spare_nibble_of_an_output_is_not_judged():
    def clears_it(params, buffers):
        right(params, buffers)
        buffers.outputs["flipped"][-1] &= 0x0F

    assert not examined(Mixed(shape=(3, 5)), clears_it)[0].findings


def test_int64_is_judged_and_shown_to_its_last_digit():
    def adding(step):
        return lambda _, buffers: np.add(buffers.inputs["x"], step, out=buffers.output)

    assert not examined(Successor(), adding(1))[0].findings
    worst = examined(Successor(), adding(2))[0].findings[0].details[1].split()
    assert int(worst[3].rstrip(",")) - int(worst[5].rstrip(":")) == 1
    assert worst[6:] == ["off", "by", "1"]


def test_the_saved_arrays_have_every_output(tmp_path):
    progress, examination = examined(Mixed(shape=(3, 5)), pads_each_row)
    draft, launch, given = examination.evidence[progress.findings[0].key]
    save_launch(tmp_path / "a.npz", draft.solved, launch, given)
    saved = np.load(tmp_path / "a.npz")
    kinds, outputs = ("output", "reference", "lowest", "highest"), ("scaled", "positive", "flipped")
    assert set(saved) == {"x", "codes", *(f"{kind}_{name}" for kind in kinds for name in outputs)}
    assert (saved["output_positive"] == (saved["codes"] > 0)).all()
    assert np.argwhere(saved["output_flipped"] != saved["reference_flipped"]).tolist() == [[1, 0]]


def test_only_whole_bytes_get_views_and_the_first_output_may_replace_the_first_input():
    conditions = list(conditions_for(MEMORY_CHECKS, Mixed(shape=(3, 6)), 1, None))
    moved = {name for each in conditions for name in each.tensors}
    assert moved == {"x", "the output scaled", "the output positive"}
    assert [each.tensors for each in conditions if each.view is View.SHARED] == [("x",)]


def test_a_derived_operator_is_never_folded():
    assert choose_fold(Mixed(shape=(2**13, 2**13))) is None
