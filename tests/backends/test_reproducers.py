"""The programs in docs/reproducers print the wrong results that they quote."""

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
# One process runs all of a library's reproducers, since importing the library is what takes the time.
RUNNER = """
import contextlib, io, json, runpy, sys

printed = {}
for name in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(name)
    printed[name] = output.getvalue().splitlines()
print(json.dumps(printed))
"""


def read(library):
    """Return the source of each reproducer that the page links to, unless it needs more than AVX2."""
    names = re.findall(rf"\(reproducers/{library}/(.*?)\)", (DOCS / f"{library}-faults.md").read_text())
    sources = {name: (DOCS / "reproducers" / library / name).read_text() for name in names}
    return {name: source for name, source in sources.items() if "\nNeeds " not in source}


@pytest.mark.parametrize(
    ("library", "libraries"),
    [
        pytest.param("onednn", ["onednn"], id="onednn"),
        pytest.param("onnxruntime", ["onnxruntime", "onnx"], id="onnxruntime"),
        pytest.param("pytorch", ["torch"], id="pytorch"),
    ],
)
def test_reproducers_print_the_wrong_results_that_they_quote(host, library, libraries):
    need_hardware(host.arch == "x86_64" and "avx2" in host.features, "an x86 CPU with AVX2")
    need(host, *libraries)
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    if "onednn" in libraries:
        environment |= {"LIBDNNL": ONEDNN.preferred().path, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    quoted = {name: re.findall(r"\)  # (.*), not ", source) for name, source in read(library).items()}
    assert quoted
    assert all(quoted.values())

    done = subprocess.run(
        [sys.executable, "-c", RUNNER, *quoted],
        cwd=DOCS / "reproducers" / library,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == quoted
