"""The reproducers in the pages of library faults print the wrong results that they quote."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from equipment import need, need_hardware
from opmatrix.backends.onednn.stale import ONEDNN

DOCS = Path(__file__).parents[2] / "docs"
# Each reproducer gets a copy of the helper block's names, so that none can lean on an earlier one.
RUNNER = """
import contextlib, io, json, sys

helper, reproducers = json.load(sys.stdin)
exec(helper, names := {})
printed = {}
for heading, source in reproducers.items():
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile(source, heading, "exec"), dict(names))
    printed[heading] = output.getvalue().splitlines()
print(json.dumps(printed))
"""


def blocks(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def read(page):
    """Returns the helper block, and each heading's reproducer unless it needs a particular CPU."""
    intro, *sections = (DOCS / page).read_text().split("\n## ")
    reproducers = {}
    for section in sections:
        heading, sources = section.partition("\n")[0], blocks(section)
        assert sources, f"'{heading}' has no reproducer"
        if portable := [source for source in sources if not source.startswith("# Needs ")]:
            reproducers[heading] = "".join(portable)
    return "".join(blocks(intro)), reproducers


@pytest.mark.parametrize(
    ("page", "libraries"),
    [
        pytest.param("onednn-faults.md", ["onednn"], id="onednn"),
        pytest.param("onnxruntime-faults.md", ["onnxruntime", "onnx"], id="onnxruntime"),
        pytest.param("pytorch-faults.md", ["torch"], id="pytorch"),
    ],
)
def test_reproducers_print_the_wrong_results_that_they_quote(host, page, libraries):
    need_hardware(host.arch == "x86_64" and "avx2" in host.features, "an x86 CPU with AVX2")
    need(host, *libraries)
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    if "onednn" in libraries:
        environment |= {"LIBDNNL": ONEDNN.preferred().path, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    helper, reproducers = read(page)
    quoted = {heading: re.findall(r"\)  # (.*), not ", source) for heading, source in reproducers.items()}
    assert quoted
    assert all(quoted.values())

    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps([helper, reproducers]),
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == quoted
