"""Reads and validates matrix files, and expands them to cases. Nothing here knows the host."""
