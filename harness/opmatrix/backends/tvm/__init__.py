"""The `llvm`, `cuda` and `opencl` targets, whose kernels TVM compiles."""
