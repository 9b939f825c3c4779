import importlib
import sys
from pathlib import Path

# The repository's root doesn't stay on the path, where workers would find a second `ops`.
sys.path.insert(0, str(Path(__file__).parents[2]))
importlib.import_module("bench")
del sys.path[0]
