import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opmatrix.api.targets import parse_target
from opmatrix.base.errors import InputError

EQUAL = [
    ["llvm", " LLVM ", {"kind": "llvm"}, "llvm -keys=cpu", '{"kind":"llvm","tag":"","keys":["cpu"]}'],
    ["llvm -num-cores=16", "llvm --num-cores 16", "llvm --num-cores=16", {"kind": "llvm", "num_cores": 16}],
    ["llvm -mcpu=haswell", "llvm -mcpu core-avx2", "llvm -mcpu='Haswell'", "{kind: llvm, mcpu: haswell}"],
    ["llvm -device=arm_cpu", "llvm --device arm_cpu", "llvm -keys=arm_cpu,cpu -device=arm_cpu"],
    [
        "llvm -mtriple=aarch64-linux-gnu -mattr=+v8.2a,+dotprod",
        "llvm -mattr=+dotprod, +v8.2a --mtriple aarch64-unknown-linux-gnu",
        "llvm -mtriple=arm64-none-linux-gnu -mattr=+dotprod -mattr=v8.2a",
        {"kind": "llvm", "mattr": ["+dotprod", "+v8.2a"], "mtriple": "aarch64-linux"},
    ],
    ["llvm -mtriple=arm64-apple-darwin", "llvm -mtriple=aarch64-apple-macosx14.0.0"],
    ["llvm -mtriple=x86_64--", "llvm -mtriple=amd64"],
    ["llvm -mtriple=aarch64-linux-android"],
    ["llvm -mtriple=armv7-none-linux-gnueabihf", "llvm -mtriple=armv7-linux-gnueabihf"],
    ["llvm -mattr=+avx512f,-avx2"],
    ["llvm -mattr=-avx2,+avx512f"],
    ["llvm -mattr=+avx2"],
    ["llvm -mattr=-avx2"],
    ["llvm -fast-math", "llvm -fast-math=1", {"kind": "llvm", "fast-math": True}],
    ["llvm -kernel=winograd"],
    ["cuda -libs=cudnn,cublas", "cuda -model=unknown -libs=cublas,cudnn"],
    ["cuda -host='llvm -mcpu=skx'", {"kind": "cuda", "host": {"kind": "llvm", "mcpu": "skylake-avx512"}}],
]


@pytest.mark.parametrize("spellings", EQUAL, ids=lambda spellings: spellings[0])
def test_spellings_are_equal_and_print_as_one_of_their_own(spellings):
    (target,) = {parse_target(spelling) for spelling in spellings}
    assert parse_target(str(target)) == target


def test_different_targets_differ_and_so_do_their_labels():
    assert len({parse_target(spellings[0]).label for spellings in EQUAL}) == len(EQUAL)


@pytest.mark.parametrize(
    ("spelling", "label"),
    [
        ("llvm -device=arm_cpu", "llvm-arm_cpu"),
        ("llvm -mattr=-f16c,-avx512f -mcpu=skx", "llvm-skylake-avx512-no_avx512f-no_f16c"),
        ("llvm -kernel=winograd -mtriple=arm64-linux-gnu", "llvm-aarch64-linux-gnu-kernel_winograd"),
        ("cuda --arch=sm_70", "cuda-sm_70"),
    ],
)
def test_labels_are_stable(spelling, label):
    assert parse_target(spelling).label == label


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("", "empty"),
        ("+dotprod", "quote a target that holds a comma"),
        ("llvm -mcpu", "-mcpu needs one value"),
        ("llvm -mcpu=a -mcpu=b", "gives -mcpu twice"),
        ("llvm -mcpu='a", "No closing quotation"),
        ("llvm -mtriple=aarch64-lnux-gnu", "did you mean 'linux'"),
        ("{kind: llvm", "can't read the target"),
        ({"kind": "llvm", "mcpu": ["a"]}, "-mcpu needs one value"),
        (["llvm"], "a string or a mapping"),
    ],
)
def test_refusals(spelling, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_target(spelling)


@given(st.lists(st.sampled_from([*"-=,+ '\"{}:[]$\\é", "mattr", "mtriple", "host", "kind", " -model=", "x"])))
def test_any_text_parses_to_a_safe_label_or_is_refused(pieces):
    try:
        target = parse_target("llvm " + "".join(pieces))
    except InputError:
        return
    assert re.fullmatch(r"[A-Za-z0-9_.-]+", target.label)
