"""Where a project keeps its matrices and kernels, and where the bundled ones are."""

import functools
import glob
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

BUNDLED_MATRICES = "opmatrix/matrices/"
"""The folder of the bundled matrices, as messages print it."""
SHARED = ".shared"
"""The marker in the name `NAME.shared.yaml`. Such a file holds shared entries, and is not a matrix."""
HARNESS = f"{Path(__file__).parents[1]}/"
"""The folder of opmatrix's own code, with a slash at its end."""
_STANDARD_LIBRARY = f"{Path(os.__file__).parent}/"


@dataclass(frozen=True)
class Project:
    root: Path
    matrices: Path
    ops: Path
    python_path: tuple[str, ...]
    """pytest's `sys.path`. Workers use it too, so that they import the same `tvm`."""
    jobs_file: str = "ci/jobs.yaml"
    durations_file: str = "ci/durations.json"

    @property
    def jobs(self) -> Path:
        return self.root / self.jobs_file

    def show(self, path: Path) -> str:
        """Return a path as messages print it."""
        for folder, own in (("matrices", self.matrices), ("ops", self.ops)):
            if path.is_relative_to(bundled(folder)) and own.resolve() != bundled(folder):
                return f"opmatrix/{folder}/{path.relative_to(bundled(folder))}"
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def show_code(self, file: str) -> str:
        """Return the path of a Python file as messages print it. It may be one of opmatrix's own."""
        return f"opmatrix/{file.removeprefix(HARNESS)}" if file.startswith(HARNESS) else self.show(Path(file))

    def locate(self, shown: str) -> Path:
        """Return the file that a path from `show` stands for."""
        inside = shown.removeprefix(BUNDLED_MATRICES)
        own = inside == shown or (self.root / shown).exists()
        return self.root / shown if own else bundled("matrices") / inside


@functools.cache
def bundled(folder: str) -> Path:
    """Return the path of a folder that ships with opmatrix: `ops`, `matrices` or `example`."""
    spec = importlib.util.find_spec(f"opmatrix.{folder}")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"opmatrix.{folder} is missing; install opmatrix with pip")
    return Path(spec.origin).resolve().parent


def is_standard(path: str) -> bool:
    """Whether a file belongs to Python's standard library."""
    return path.startswith(_STANDARD_LIBRARY) and not _in_site_packages(path)


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python or to an installed package, rather than to a working tree."""
    return path.startswith(_STANDARD_LIBRARY) or _in_site_packages(path)


def _in_site_packages(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


def python_files(folder: Path) -> list[Path]:
    """List each `.py` file under a folder once, following symbolic links and skipping hidden names."""
    names = glob.glob("**/*.py", root_dir=folder, recursive=True)  # noqa: PTH207 - Path.rglob skips links
    by_file = {(folder / name).resolve(): folder / name for name in sorted(names, key=len, reverse=True)}
    return sorted(by_file.values())
