"""Asks git about the repository that a pipeline checks out, and adds to its ignore file."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from opmatrix.base.errors import InputError, Location

_MAIN = "main"
_IGNORED = (".venv-ci/", ".opmatrix-cache/", ".opmatrix-ci/", "opmatrix-results/", "opmatrix-report/")
OUTSIDE = "is outside the repository"


@dataclass(frozen=True)
class Repository:
    root: Path
    _answers: dict[tuple[str, ...], str] = field(default_factory=dict, compare=False)

    @classmethod
    def around(cls, folder: Path) -> Self:
        """Find the repository that holds a folder. A checkout in a container with no git has no .git."""
        folders = (folder.resolve(), *folder.resolve().parents)
        marked = (each for mark in (".git", ".github") for each in folders if (each / mark).exists())
        return cls(next(marked, folders[0]))

    def why_absent(self, path: Path) -> str:
        """Say why no checkout has a path, in words that follow its name. Submodules count as fetched."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            return OUTSIDE
        if not os.path.lexists(real):
            return "doesn't exist"
        asked = self.submodule_of(real) or real
        ignored = asked != self.root and self._git("check-ignore", "--", str(asked))
        return "is ignored by git" if ignored and not self._git("ls-files", "--", str(asked)) else ""

    def submodule_of(self, path: Path) -> Path | None:
        """Return the outermost repository inside this one that holds a path."""
        real = Path(os.path.realpath(path))
        inside = (each for each in (*reversed(real.parents), real) if self.root in each.parents)
        return next((each for each in inside if os.path.lexists(each / ".git")), None)

    def main_branches(self) -> list[str]:
        """Guess the branches that pull requests go to. Until it is pushed, a branch may become `main`."""
        if remote := self._git("symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
            return [remote.removeprefix("origin/")]
        usual = self._git("branch", "--list", "--format=%(refname:short)", _MAIN, "master").split()
        return list(dict.fromkeys([*(usual[:1] or self._git("branch", "--show-current").split()), _MAIN]))

    def ignore_outputs(self, in_subfolder: bool) -> bool:
        """Append to .gitignore the folders of a pipeline that it doesn't mention, and say if there were any.

        The file's own bytes are never rewritten. A pattern that starts with a slash serves only the top.
        """
        path = self.root / ".gitignore"
        advice = f"add these lines yourself: {' '.join(_IGNORED)}"
        try:
            old = path.read_bytes() if path.exists() else b""
            if path.is_symlink() or b"\0" in old:
                raise InputError(f"git reads no link and no UTF-16 here; {advice}", Location(path.name))
            lines = (
                each.strip().removeprefix("!") for each in old.decode("utf-8-sig", "replace").split("\n")
            )
            patterns = (each.removeprefix("**/").removesuffix("/") for each in lines)
            mentioned = {each if in_subfolder else each.removeprefix("/") for each in patterns}
            if not (new := [each for each in _IGNORED if each.removesuffix("/") not in mentioned]):
                return False
            end = b"\r\n" if b"\r\n" in old else b"\n"
            with path.open("ab") as file:
                file.write(end * (old[-1:] not in b"\n") + b"".join(each.encode() + end for each in new))
        except OSError as error:
            raise InputError(f"can't be written: {error.strerror}; {advice}", Location(path.name)) from None
        return True

    def _git(self, *arguments: str) -> str:
        """Return git's output, which is empty outside a repository or if git isn't installed."""
        if arguments not in self._answers:
            self._answers[arguments] = ""
            with suppress(OSError):
                done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, check=False)
                self._answers[arguments] = os.fsdecode(done.stdout).strip()
        return self._answers[arguments]
