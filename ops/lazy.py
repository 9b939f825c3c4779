"""NumPy and ml_dtypes, imported when first used: planning imports every file here, and needs neither."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__all__ = ["ml_dtypes", "np"]


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        """Look the name up every time, because NumPy's constructors are replaced while a bound is derived."""
        return getattr(sys.modules.get(self._name) or importlib.import_module(self._name), name)


if TYPE_CHECKING:
    import ml_dtypes
    import numpy as np
else:
    ml_dtypes, np = _Module("ml_dtypes"), _Module("numpy")
