"""A worker in which the backends examine another worker's libraries, since they may have to load one."""

from collections.abc import Sequence

from opmatrix.api.abilities import Diagnoses
from opmatrix.api.discovery import load
from opmatrix.api.installed import all_backends
from opmatrix.base.process.recorder import Loaded

__all__ = ["load"]


def explain(loaded: Sequence[Loaded]) -> tuple[list[str], dict[str, str]]:
    """Return the causes that the backends see, and the versions that they can tell, by path."""
    backends = [each.backend() for each in all_backends().values() if issubclass(each.backend, Diagnoses)]
    causes = [cause for each in backends for cause in each.explain(loaded)]
    versions = {
        it.path: version for each in backends for it in loaded if (version := each.file_version(it.path))
    }
    return causes, versions
