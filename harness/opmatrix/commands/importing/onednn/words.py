"""Splits a benchdnn batch file into its words, with those of the files that it includes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opmatrix.base.errors import InputError, Location

_WORD = re.compile(r'#.*|(?:"[^"]*"|\S)+')
_MOST_DEPTH = 50
_MOST_WORDS = 2_000_000


class Word(NamedTuple):
    text: str
    where: Location


class Words:
    def __init__(self) -> None:
        self._files: dict[Path, list[Word]] = {}
        self._found: dict[tuple[Path, str], Path] = {}
        self._count = 0

    def read(self, path: Path, within: tuple[str, ...] = ()) -> Iterator[Word]:
        if path not in self._files:
            self._files[path] = _split(path)
        within = (*within, os.path.realpath(path))
        self._count += len(self._files[path])
        if self._count > _MOST_WORDS or len(within) > _MOST_DEPTH:
            limits = f"over {_MOST_WORDS:,} words, or go over {_MOST_DEPTH} deep"
            raise InputError(f"the included files have {limits}; import a part", Location(str(path)))
        for word in self._files[path]:
            if not word.text.startswith("--batch="):
                yield word
                continue
            if os.path.realpath(included := self._find(word, path)) in within:
                raise InputError(f"{included} includes this file in turn; remove one --batch", word.where)
            yield from self.read(included, within)

    def _find(self, word: Word, beside: Path) -> Path:
        """Look beside the including file, then beside each file read so far, then in the current folder."""
        name = word.text.removeprefix("--batch=").strip("\"'")
        if (beside, name) not in self._found:
            folders = (beside.parent, *(each.parent for each in self._files), Path())
            if not (path := next(filter(os.path.isfile, (each / name for each in folders)), None)):
                raise InputError(f"no batch file {name!r} beside this one; copy it there", word.where)
            self._found[beside, name] = path
        return self._found[beside, name]


def _split(path: Path) -> list[Word]:
    words: list[Word] = []
    continued = alone = False
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").split("\n"), 1):
        for text in (each for each in _WORD.findall(line) if not each.startswith("#")):
            bare = text.removesuffix("\\")
            if bare and continued and words and _joins(words[-1].text, bare, alone):
                words[-1] = words[-1]._replace(text=words[-1].text + bare)
            elif bare:
                words.append(Word(bare, Location(str(path), number)))
            continued, alone = bare != text, not bare
    return words


def _joins(before: str, after: str, alone: bool) -> bool:
    """Whether a backslash at the end of a word joins it to the next word.

    In a batch file it always does, but in a pasted shell command it often stands for a space.
    """
    complete = before.startswith("-") and before[-1] not in ",=+:" and after[0] not in ",+:"
    return not (after.startswith("--") or (alone and complete))
