"""Follows docs/tutorial.md in the current folder. Its argument is the clone of opmatrix to install.

A shell block is run, and a text block must appear in the output before it. Any other block is a file, or a
line of one, and the sentence before it names that file.
"""

import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

AUTHOR = {f"GIT_{who}_{what}": "tutorial" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
JOB = {"x86_64": "x86-avx2", "aarch64": "aarch64", "arm64": "macos-arm64"}[platform.machine()]


def run(commands, clone):
    commands = commands.replace("path/to/opmatrix", shlex.quote(str(clone))).replace("x86-avx2", JOB)
    activate = "source .venv/bin/activate\n" * Path(".venv").exists()
    ended = subprocess.run(
        ["bash", "-ec", activate + commands],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | AUTHOR,
    )
    assert ended.returncode == ("# fails" in commands), f"{commands}{ended.stdout}"
    return ended.stdout


def save(prose, block):
    path = Path(re.findall(r"`([\w/]+\.(?:py|yaml))`", prose)[-1])
    if "Replace" in prose:
        start = re.match(r" *[\w@.]+", block.splitlines()[-1])[0]  # the new last line starts as the old one
        block, count = re.subn(rf"(?m)^{re.escape(start)}\b.*\n", block, path.read_text())
        assert count == 1
    path.write_text(block)


def follow(clone):
    page, output = (clone / "docs" / "tutorial.md").read_text(), ""
    for prose, language, block in re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", page):
        if language == "sh":
            output = run(block, clone)
        elif language == "text":
            for line in set(block.splitlines()) - {"..."}:
                assert " ".join(line.split()) in " ".join(output.split()), f"{line!r} isn't in:\n{output}"
        else:
            save(prose, block)
    assert Path("opmatrix-report/index.html").exists()
    assert not run("git status --porcelain; opmatrix ci github --check > /dev/null", clone)


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
