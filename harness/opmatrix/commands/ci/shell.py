"""Reads a job's set-up commands, without running them, to see what they install.

It knows pip, venv, `export` and the scripts in the repository. Any other command counts as unread, so that
nobody concludes from the result that something is missing.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import Requirement

from opmatrix.commands.ci.pipeline import Pipeline
from opmatrix.commands.ci.repository import OUTSIDE
from opmatrix.commands.ci.requirements import Installation, without_comments
from opmatrix.planning.jobs.model import Machine

_SEPARATORS = re.compile(r"[;&|()]+")
_KEYWORDS = {"if", "then", "elif", "else", "fi", "!", "{", "}"}
_PYTHON = r"(\S*/)?python[\d.]*"
_PIP = re.compile(rf"((\S*/)?pip[\d.]*|{_PYTHON} -m pip|uv pip)( -[\w-]+)* (?P<verb>[a-z]+)")
_HARMLESS = re.compile(
    rf"({_PYTHON} -m venv|(source|\.) \S*bin/activate|echo|printf|true|:|set|pwd|ls|nproc|lscpu|uname)( .*)?"
    r"|\S+ --version"
)
_CONSTRAINT = "PIP_CONSTRAINT"
# Such a variable may point to a library, to a script that bash runs, or to more for pip to install.
_TELLING = re.compile(r"\w*(PATH|HOME|ROOT|PRELOAD|_ENV)|PIP_(REQUIREMENT|EDITABLE|CONFIG_FILE)")
_DEEPEST_SCRIPT = 4


@dataclass(frozen=True)
class Command:
    """One entry of `setup`, with the packages that it asks of an index."""

    text: str
    asked: list[Requirement]
    unread: bool
    steering: list[str]
    """The options and variables that tell pip where to look."""


def read_setup(pipeline: Pipeline, machine: Machine) -> tuple[Installation, list[Command]]:
    found = Installation(pipeline.rootdir, pipeline.checkout)
    for name, value in machine.env.items():
        _assign(found, name, value)
    commands = []
    for text in machine.setup or ():
        asked, unread, options = len(found.asked), found.unread, len(found.steering)
        _read_script(found, text, depth=0)
        steering = [*found.steering[options:], *map("=".join, found.variables.items())]
        commands.append(Command(text, found.asked[asked:], found.unread > unread, steering))
    return found, commands


def _read_script(found: Installation, text: str, depth: int) -> None:
    for line in without_comments(text).splitlines():
        try:
            commands = list(_split(found, line))
        except ValueError:  # a quote that runs over several lines
            _give_up(found)
        else:
            for words in commands:
                _read_command(found, words, depth)


def _split(found: Installation, line: str) -> Iterator[list[str]]:
    """Yield the simple commands of a line."""
    if re.search(r"\$\(|`", line):
        _give_up(found)
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    for word in (*lexer, ";"):
        if _SEPARATORS.fullmatch(word):
            found.branching |= word != ";"  # under `set -e`, even `a && b` lets `a` fail
            yield from [words] * bool(words)
            words = []
        elif word in _KEYWORDS and not words:
            found.branching = True
        else:
            words.append(word)


def _read_command(found: Installation, words: list[str], depth: int) -> None:
    words = [re.sub(r"\$(PWD\b|\{PWD\})", lambda _: str(found.folder), each) for each in words]
    if any(re.fullmatch(r"[<>&]+", each) for each in words):  # a redirection may write any file
        _give_up(found)
    words = words[words[0] == "export" :]
    while words and (assignment := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        _assign(found, *assignment.groups())
        words = words[1:]
    line = " ".join(re.sub(r"\s", "_", each) for each in words)
    found.branching |= line.startswith("set +")
    if not words or _HARMLESS.fullmatch(line):
        return
    if (pip := _PIP.match(line)) and pip["verb"] == "install":
        found.add_arguments(words[pip[0].count(" ") + 1 :], found.folder)
    elif pip and pip["verb"] in {"list", "freeze", "show", "check", "uninstall"}:
        return
    elif words[0] == "cd" and len(words) == 2:
        _change_folder(found, words[1])
    elif words[0] in {"source", ".", "bash", "sh"} and words[1:] and not words[1].startswith("-"):
        _read_file(found, words[1], depth, sourced=words[0] in {"source", "."})
    elif "/" in words[0] and words[0].endswith(".sh"):
        _read_file(found, words[0], depth, sourced=False)
    else:
        _give_up(found)


def _change_folder(found: Installation, written: str) -> None:
    """Follow a `cd` within the repository. A runner also has folders outside it, such as /tmp."""
    outside = written.startswith(("-", "~")) or found.repository.why_absent(found.folder / written) == OUTSIDE
    if folders := [] if outside else found.find(written, found.folder):
        found.folder = folders[0]
    else:
        _give_up(found)


def _read_file(found: Installation, written: str, depth: int, sourced: bool) -> None:
    # The runner may have a script of its own outside the repository, and bash looks for a bare name on PATH.
    own = "/" in written and not written.startswith(("/", "~"))
    branching, folder = found.branching, found.folder
    found.branching |= not own
    paths = found.find(written, folder)
    if not paths or depth == _DEEPEST_SCRIPT or not (text := found.text_of(paths[0])):
        _give_up(found)
        return
    found.branching = branching or not (sourced or re.search(r"(?m)^set -\w*e", text))
    _read_script(found, text, depth + 1)
    if not sourced:
        found.branching, found.folder = branching, folder


def _assign(found: Installation, name: str, value: str) -> None:
    if name == _CONSTRAINT:
        branching, found.branching = found.branching, True  # a later command may be the first to read it
        for each in value.replace(str(found.folder), ".").split():
            found.add_file(each, found.folder, constraining=True)
        found.branching = branching
    elif _TELLING.fullmatch(name):
        found.unread += 1
    elif re.fullmatch(r"(PIP|UV)_\w*(INDEX\w*|FIND_LINKS|PRE\w*)", name):
        found.variables[name] = value


def _give_up(found: Installation) -> None:
    found.unread, found.others_ran = found.unread + 1, found.others_ran + 1
