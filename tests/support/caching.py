"""Runs of one small case, and what the compile cache did for them."""

import os

from workspace import results


def outcomes(workspace, *arguments):
    """Of each case: its outcome, and whether its kernel was reused."""
    workspace.last = workspace.run("--matrix=m", "--matrix-results=r.jsonl", *arguments)
    return [(each["outcome"], each["cached"]) for each in results(workspace.path / "r.jsonl").values()]


def rewrite(path, old, new):
    """As sly as a change can be: the file keeps its size and its date."""
    status, content = path.stat(), path.read_bytes()
    assert old in content
    assert len(old) == len(new)
    path.write_bytes(content.replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def script(workspace, name, text):
    path = workspace.write(name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
