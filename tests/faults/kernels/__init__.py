"""Faulty kernels and right ones, written as a user's are. `make faults` scores the harness on them."""
