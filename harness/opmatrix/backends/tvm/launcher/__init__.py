"""A small C program that runs one compiled TVM kernel with no TVM: under QEMU, or from a bundle."""
