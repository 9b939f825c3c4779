"""Where a project keeps its matrices and kernels, and where the bundled ones are."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Project:
    root: Path
    matrices: Path
    ops: Path
    python_path: tuple[str, ...]
    """pytest's `sys.path`. Workers take it over, so that they import the same `tvm`."""

    def show(self, path: Path) -> str:
        """A path as messages print it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def bundled(folder: str) -> Path:
    spec = importlib.util.find_spec(f"opmatrix.{folder}")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"opmatrix.{folder} is missing; install opmatrix with pip")
    return Path(spec.origin).resolve().parent
