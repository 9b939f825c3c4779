"""Imports TVM-FFI without PyTorch.

TVM-FFI loads PyTorch wherever that is installed. It takes over a second, and brings PyTorch's OpenMP runtime
and oneDNN into a worker that is meant to hold one library.
"""

from opmatrix.toolkit import import_without

tvm_ffi = import_without("tvm_ffi", "torch")
