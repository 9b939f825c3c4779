"""Imports the backends that installed packages register under the entry point group `opmatrix.backends`."""

import importlib.metadata

from opmatrix.api.registry import REGISTRY, Registered
from opmatrix.base.errors import InputError

GROUP = "opmatrix.backends"


def all_backends() -> dict[str, Registered]:
    """Return every backend by name. One that fails to import is an error only for its own targets."""
    if REGISTRY.broken is None:
        REGISTRY.broken, importing = {}, REGISTRY.importing
        for entry in importlib.metadata.entry_points(group=GROUP):
            REGISTRY.importing = entry.module
            try:
                entry.load()
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
                problem = f"fails to import: {cause}"
            else:
                named = entry.name.lower() in REGISTRY.backends
                problem = "" if named else f"has no @opmatrix.backend({entry.name!r})"
            if problem:
                package = entry.dist.name if entry.dist else entry.module
                REGISTRY.backends.pop(entry.name.lower(), None)
                REGISTRY.broken[entry.name.lower()] = f"{entry.module} {problem}; mend or uninstall {package}"
        REGISTRY.importing = importing
        if not (REGISTRY.backends or REGISTRY.broken):
            raise InputError(f"no backend is registered under {GROUP}; install opmatrix again with pip")
    return REGISTRY.backends
