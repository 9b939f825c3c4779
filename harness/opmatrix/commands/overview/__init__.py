"""`opmatrix list`: the matrices, operators and targets that a project can use."""
