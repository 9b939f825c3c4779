"""Imports the bundled backends, and those that packages list in the entry point group `opmatrix.backends`."""

import pkgutil
from importlib.metadata import EntryPoint, entry_points

from opmatrix.api.registry import REGISTRY, Registered
from opmatrix.base.errors import InputError
from opmatrix.base.project import HARNESS

GROUP = "opmatrix.backends"


def all_backends() -> dict[str, Registered]:
    """Return every backend by name. One that fails to import is an error only for its own targets."""
    if REGISTRY.broken is None:
        REGISTRY.broken, importing, REGISTRY.importing = {}, REGISTRY.importing, ""
        for entry in (*_bundled(), *entry_points(group=GROUP)):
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
    return REGISTRY.backends


def _bundled() -> list[EntryPoint]:
    """List the bundled backends by their folders, since an editable install's metadata may be outdated."""
    names = (each.name for each in pkgutil.iter_modules([f"{HARNESS}backends"]) if each.ispkg)
    return [EntryPoint(name, f"opmatrix.backends.{name}.description", GROUP) for name in names]
