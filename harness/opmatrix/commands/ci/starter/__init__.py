"""`opmatrix ci init`, which writes a first jobs file that fits the project."""
