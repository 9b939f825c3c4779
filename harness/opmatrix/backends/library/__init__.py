"""The target `library`: a user's shared library that exports kernels by TVM-FFI's C ABI."""
