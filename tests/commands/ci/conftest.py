import importlib.metadata
import json
import os
import shlex
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

NAME = (
    """-a "b" 'c' '''d''' / é😀 $(touch hacked) `touch hacked` ${{ github.sha }} ${HOME} $$ \\u0041 \\ # *"""
)
TEXT = f"{NAME}\n\tline\r\u2028 two'"


@dataclass(frozen=True)
class Hostile:
    """A repository with a project in a subfolder. `twin` differs from `name` in case, and runs at night."""

    repository: Path
    rootdir: Path
    environment: dict[str, str]
    name: str = NAME
    twin: str = NAME.upper()
    text: str = TEXT

    def seen(self):
        """What the last set-up saw: a variable, a here-document and a secret."""
        assert not list(self.repository.rglob("hacked"))
        return (self.rootdir / "seen").read_bytes().decode().split("|")


@pytest.fixture
def hostile(workspace, monkeypatch):
    workspace.path = workspace.path / "repository" / "it's ${{ a }} project"
    workspace.path.mkdir(parents=True)
    (workspace.path.parent / ".git").mkdir()
    workspace.write("pytest.ini", "[pytest]\n")
    monkeypatch.chdir(workspace.path)
    workspace.kernels()
    rows = ", ".join(
        f"{{in_channels: 2, size: {size}, out_channels: 2, kernel: 1, pinned: true}}" for size in (3, 4)
    )
    workspace.matrix("good", rows)
    workspace.write("test_own.py", "def test_own(): pass")
    workspace.write(
        "ci/here.json", json.dumps(here := json.loads(workspace.command("host", "--json")[1]) | {"gpus": []})
    )
    hosted = "macos-15" if here["os"] != "linux" else "ubuntu-24.04" + "-arm" * (here["arch"] == "aarch64")
    shared = {
        "host": "ci/here.json",
        "runner": {"github": hosted, "jenkins": ["linux", 'a "b" && c']},
        "env": {"TEXT": TEXT, "PYTEST_XDIST_AUTO_NUM_WORKERS": "0"},
        "secrets": "TOKEN",
    }
    setup = [
        "[[ ! ${BROKEN:-} || ! ${OPMATRIX_SHARD:-} ]] || exit 3",
        f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH",
        f"""printf '%s|' "$TEXT" > seen\ncat >> seen <<'END'\n{NAME}\nEND\nprintf '|%s' "$TOKEN" >> seen""",
        "cd /",
    ]
    jobs = {
        NAME: {**shared, "matrices": "m", "shards": 2},
        NAME.upper(): {**shared, "tests": "test_own.py", "mode": {"pull_request": "skip"}},
    }
    text = json.dumps({"setup": setup, "explore": 2, "jobs": jobs}, ensure_ascii=False).replace(
        "\u2028", "\\u2028"
    )
    workspace.write("ci/jobs.yaml", text)
    # The scripts set their own cache folder; a link spares them another probe of TVM.
    (workspace.path.parent / ".opmatrix-cache").symlink_to(os.environ["OPMATRIX_CACHE_DIR"])
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "GITHUB_"))
    }
    environment |= {
        "PYTHONPATH": str(workspace.support),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p opmatrix -p xdist",
    }
    return Hostile(workspace.path.parent, workspace.path, environment)


@pytest.fixture
def checkout(workspace):
    """A git repository with a stand-in for opmatrix's wheel, which has the real one's metadata."""

    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=workspace.path, check=True, capture_output=True)

    git("init", "--initial-branch=trunk")
    workspace.write("pytest.ini", "[pytest]\n")
    (workspace.path / "vendor").mkdir()
    with zipfile.ZipFile(workspace.path / "vendor/opmatrix-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "opmatrix-1.dist-info/METADATA",
            "Name: opmatrix\n"
            + "".join(f"Requires-Dist: {each}\n" for each in importlib.metadata.requires("opmatrix")),
        )
    return SimpleNamespace(git=git, wheel="./vendor/opmatrix-1-py3-none-any.whl")
