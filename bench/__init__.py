"""Measures opmatrix beside plain pytest. `make bench` runs it, and docs/speed.md has the method."""
