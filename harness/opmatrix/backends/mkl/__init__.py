"""The target `mkl`: Intel's Math Kernel Library."""
