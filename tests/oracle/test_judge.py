"""What a finding says."""

import numpy as np
from opmatrix.ops.conv2d.definition import Conv2d
from opmatrix.ops.elementwise.definition import Exp, Relu

from judging import findings, make_trials
from opmatrix.base.checks import Check, KnownFailure
from opmatrix.base.errors import Location
from opmatrix.base.numerics import STRICT
from opmatrix.oracle.judge import OutputJudge


def test_how_many_where_and_the_worst():
    params = Conv2d(in_channels=1, size=(4, 20), out_channels=10, kernel=1)
    (trial,) = make_trials(Check.EXACT, params, "", 0)
    outputs = trial.expected.astype(np.float32)
    outputs[0, 0, 8:, :, ::2] += 2
    outputs[0, 0, 9, 3, 6] += 4
    (finding,) = OutputJudge(params, STRICT).judge(trial, outputs)
    expected = trial.expected[0, 0, 9, 3, 6]
    ulps = 6 / np.spacing(np.float32(abs(expected)))
    assert finding.summary == "80 of 800 elements (10%) wrong"
    assert finding.details == (
        "where: N: all of 1; C: 8..9 of 10; H: all of 4; W: 0, 2, 4, 6, ..., 18 of 20",
        f"worst: [0, 9, 3, 6] is {expected + 6:.0f}, expected {expected:.0f}: off by 6 ({ulps:.0f} ULPs)",
    )
    symptom = finding.symptom
    assert (symptom.input_kind, symptom.fault, symptom.elements, symptom.absolute) == (
        "ordinary",
        "wrong",
        80,
        6,
    )
    assert symptom.span == ((0, 0), (8, 9), (0, 3), (0, 18), (640, 798))
    # A stored matrix may match on the bound, which the message leaves out when it is 0.
    assert KnownFailure(Check.EXACT, "why", Location("m.yaml"), ("by 6 against a bound of 0",)).matches(
        finding
    )


def test_a_lost_nan_is_told_apart_from_other_faults_and_shown_by_its_bits():
    def kernel(params, data):
        lost = np.where(data.view(np.uint32) == 0x7F800001, 0, np.maximum(data, 0))
        return np.where(data == 1.5, 7, lost) if np.isnan(data).any() else lost

    wrong, lost = findings(kernel, Relu(shape=7), Check.SPECIAL)
    assert wrong.summary == "1 of 7 elements (14.3%) wrong on NaN inputs"
    assert lost.summary == "1 of 7 elements (14.3%) should be NaN on NaN inputs"
    assert lost.details[1:] == (
        "worst: [1] is 0, expected nan",
        "from: data = nan (0x7F800001)",
        "in all 7 launches: 7 of 49 elements (14.3%)",
    )


def test_flushing_is_named():
    finding = next(findings(lambda _, data: np.exp(data) * (data > -87.34), Exp(shape=999), Check.RANDOM))
    assert finding.summary.endswith("flushed to zero on large inputs")
