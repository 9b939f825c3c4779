"""A bundle: compiled kernels with their cases, to run on a machine that has no compiler."""
