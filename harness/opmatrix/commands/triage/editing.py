"""Adds known failures to a project's files, and leaves every line that is there as it is."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.base.stored import write_whole
from opmatrix.matrix import files
from opmatrix.matrix.yaml_file import read_yaml
from opmatrix.results.causes.wording import flow

_KEY = "known_failures"
_NEW_FILE = "# The known failures and numerics in this file hold in every matrix, bundled ones too.\n"


class Addition(NamedTuple):
    name: str
    entry: Mapping[str, Any]
    matrices: Sequence[str]
    preferred: str
    """The file in which the results say that the entry belongs."""


def add_entries(project: Project, additions: Sequence[Addition]) -> list[str]:
    """Write each entry to its own matrix or else to the project's shared file, and say where each went."""
    shared = files.file_for_every_matrix(project)
    own = {project.show(each): each for each in files.own_matrices(project)}
    before: dict[Path, str] = {}
    texts: dict[Path, str] = {}
    notes = []
    for name, entry, matrices, preferred in additions:
        named = entry | {"where": [{"matrix": _lone(matrices)} | each for each in entry["where"]]}  # type: ignore[operator]
        choices = [(own[preferred], entry)] if preferred in own else []
        for path, written in (*choices, (shared, named)):
            if path not in texts:
                texts[path] = before[path] = _read(path, project.show(path))
            if (edited := _with_entry(texts[path], _lines(written))) is not None:
                verb = "is already in" if edited == texts[path] else "is now a known failure in"
                notes.append(f"{name} {verb} {project.show(path)}")
                texts[path] = edited
                break
        else:
            message = f"triage can add only to a '{_KEY}' that is a list with one '- ' for each entry"
            raise InputError(f"{message}; write it so", Location(project.show(shared)))
    for path in (each for each in texts if texts[each] != before[each]):
        write_whole(path, project.show(path), texts[path])
    return notes


def _read(path: Path, shown: str) -> str:
    if not path.exists():
        return _NEW_FILE
    read_yaml(path, shown)  # this names any mistake by its line
    try:
        return path.read_bytes().decode()
    except UnicodeError:
        raise InputError("triage edits only UTF-8 files; save it as UTF-8", Location(shown)) from None


def _lone(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else list(values)


def _lines(entry: Mapping[str, Any]) -> list[str]:
    lines = []
    for key, value in entry.items():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], Mapping):
            lines += [f"{key}:", *(f"  - {flow(each)}" for each in value)]
        else:
            lines.append(f"{key}: {flow(_lone(value) if isinstance(value, list) else value)}")
    return [f"- {lines[0]}", *(f"  {each}" for each in lines[1:])]


def _with_entry(text: str, entry: Sequence[str]) -> str | None:
    """Append an entry to the file's known failures. Return `None` if the file's YAML style prevents that."""
    old, (new,) = _load(text) or {}, _load("\n".join(entry))
    if not isinstance(old, dict):
        return None
    listed = old.get(_KEY) if isinstance(old.get(_KEY), list) else []
    if any(isinstance(each, dict) and each | {"reason": ""} == new | {"reason": ""} for each in listed or ()):
        return text
    ending = "\r\n" if "\r\n" in text else "\n"
    lines = re.findall(r"[^\n]*\n", text if text.endswith("\n") or not text else text + ending)
    margin = next((each[1] for line in lines if (each := re.match(r"\ufeff?( *)[\w\"']", line))), "")
    start = next(
        (at for at, it in enumerate(lines) if re.match(rf"\ufeff?{margin}[\"']?{_KEY}[\"']? *:", it)), None
    )
    if start is None:
        start = len(lines) - (bool(lines) and lines[-1].rstrip() == "...")
        lines.insert(start, f"{margin}{_KEY}:{ending}")
    lines[start] = re.sub(r": *(\[ *\]|null|~)(?=\s)", ":", lines[start], count=1)
    end, indent = start + 1, None
    for at in range(start + 1, len(lines)):
        if lines[at].strip() and not lines[at].lstrip().startswith("#"):
            if not re.match(rf"{margin}(\s|- |-\s*$)", lines[at]):
                break
            end, indent = at + 1, len(lines[at]) - len(lines[at].lstrip()) if indent is None else indent
    lines[end:end] = [
        f"{' ' * (len(margin) + 2 if indent is None else indent)}{each}{ending}" for each in entry
    ]
    edited = "".join(lines)
    kept_its_entries = isinstance(old.get(_KEY, []), list) or old[_KEY] in ("", "null", "~")
    return edited if kept_its_entries and _load(edited) == old | {_KEY: [*(listed or ()), new]} else None


def _load(text: str) -> Any:
    try:
        return yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError:
        return None
