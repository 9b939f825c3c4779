"""NumPy and ml_dtypes, imported when first used: planning imports every file here, and needs neither."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["ml_dtypes", "np"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(importlib.import_module(self._name), name)
        return found


if TYPE_CHECKING:
    import ml_dtypes
    import numpy as np
else:
    ml_dtypes, np = _Module("ml_dtypes"), _Module("numpy")
