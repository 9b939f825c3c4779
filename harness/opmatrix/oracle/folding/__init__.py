"""Checks a large workload with the trials of a small one. `docs/large.md` describes how."""
