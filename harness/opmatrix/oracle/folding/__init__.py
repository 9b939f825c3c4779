"""Checks a large workload with the trials of a small one, its fold. `docs/large.md` describes how."""
