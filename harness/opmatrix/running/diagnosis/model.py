"""What a diagnosis holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LoadedLibrary:
    path: str
    version: str
    """Empty if neither the file, its name nor its package has one."""
    by: str


@dataclass(frozen=True)
class Diagnosis:
    causes: tuple[str, ...] = ()
    """Each starts with its name and ends with the remedy."""
    stack: tuple[str, ...] = ()
    libraries: tuple[LoadedLibrary, ...] = ()
