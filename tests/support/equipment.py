"""Skips a test by the name of what it lacks. Under OPMATRIX_TEST_EQUIPPED only hardware may be lacking."""

import os
import shutil

import pytest

HARDWARE = "no such hardware: "


def need(host, *names):
    """Each name is one of `opmatrix host`'s libraries, or a command."""
    need_hardware(host.arch == "x86_64" or not {"mkl", "onednn"} & {*names}, "an x86 CPU")
    if missing := [name for name in names if name not in host.libraries and not shutil.which(name)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


def need_hardware(present, what):
    if not present:
        pytest.skip(HARDWARE + what)


def refuse_skip(report):
    if os.getenv("OPMATRIX_TEST_EQUIPPED") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if HARDWARE not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, and only missing hardware excuses a skip"
