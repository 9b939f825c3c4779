"""The records that explain a worker's crash, hang or error."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LoadedLibrary:
    path: str
    version: str
    """The version, or "" if neither the file, its name nor its package states one."""
    by: str


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[str, ...] = ()
    """The likely causes. Each message starts by naming the cause, and ends with the remedy."""
    stack: tuple[str, ...] = ()
    libraries: tuple[LoadedLibrary, ...] = ()
