"""A file as people save it reads the same as a clean one."""

import codecs

import pytest

from workspace import expand_file

CLEAN = """\
targets:
  - llvm
suites:
  - op: conv2d
    workloads:
      - {in_channels: 3, size: 10, out_channels: 4, kernel: 3, padding: 1, layout: NHWC, bias: true}
    axes:
      dtype: [float16]
"""
NAME = "conv2d-c3-10x10-o4-k3-p1-nhwc-bias-fp16-llvm"


def names(tmp_path, content):
    path = tmp_path / "m.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [case.name for case in expand_file(path)[0].cases]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n").rstrip(),
        f"%YAML 1.1\n---\n# größe\n{CLEAN}...\n",
        f"version: 1\nknown_failures:\nexclude: []\n{CLEAN}",
    ],
    ids=["clean", "bom", "utf-16", "crlf", "spaces", "markers", "empty-keys"],
)
def test_whole_file(tmp_path, content):
    assert names(tmp_path, content) == [NAME]


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("[float16]", "fp16"),
        ("[float16]", "[FP16, half, Float16]"),
        ("targets:\n  - llvm", "targets: llvm"),
        ("targets:\n  - llvm", "targets: {kind: LLVM}"),
        ("- llvm", "- {target: llvm}"),
        ("- {in_", "  {in_"),
        ("  - op", "    op"),
        ("conv2d", "Conv2D"),
        ("NHWC", "nhwc"),
        ("padding: 1", "padding: same"),
        ("padding: 1", "padding: [1, 1]"),
        ("padding: 1", "padding: [1, 1, 1, 1]"),
        ("size: 10", "size: [10, 10]"),
        ("size: 10", "size: 010"),
        ("size: 10", "size: 1e1"),
        ("size: 10", "size: 10.0"),
        ("size: 10", "size: '10'"),
        ("bias: true", "bias: yes, relu: off"),
        ("bias: true", "bias: True, stride: 1, groups: 1"),
    ],
)
def test_spellings(tmp_path, clean, typed):
    assert clean in CLEAN
    assert names(tmp_path, CLEAN.replace(clean, typed)) == [NAME]


@pytest.mark.parametrize("holder", ["x-base", ".base", "defaults"])
def test_anchors_and_merge_keys(tmp_path, holder):
    text = f"{holder}: &base {{in_channels: 3, size: 99}}\n" + CLEAN.replace("in_channels: 3", "<<: *base")
    assert names(tmp_path, text) == [NAME]


def test_the_first_of_several_merges_wins(tmp_path):
    text = "x-a: [&a {in_channels: 3}, &b {in_channels: 9}]\n" + CLEAN.replace(
        "in_channels: 3", "<<: [*a, *b]"
    )
    assert names(tmp_path, text) == [NAME]


def test_text_that_looks_like_a_number_stays_text(tmp_path):
    path = tmp_path / "m.yaml"
    path.write_text(CLEAN + "    name: 1e-3\nknown_failures: {where: {tvm: 0.20}, check: exact, reason: no}")
    (case,) = expand_file(path)[0].cases
    assert (case.suites, case.excuses[0].when[0].versions[0][1], case.excuses[0].said.reason) == (
        ("1e-3",),
        "==0.20.*",
        "no",
    )
