"""What the importable TVM and its LLVM know, asked in a subprocess and cached."""
