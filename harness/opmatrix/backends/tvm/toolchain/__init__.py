"""Asks the importable TVM and its LLVM what they support, in a subprocess, and caches the answers."""
