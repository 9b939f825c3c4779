"""Compiles a PrimFunc to OpenCL C with TVM, and runs it with pyopencl: TVM's wheel has no OpenCL runtime."""
