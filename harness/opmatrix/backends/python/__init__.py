"""The targets of `@opmatrix.kernel`, which are Python functions on NumPy arrays."""
