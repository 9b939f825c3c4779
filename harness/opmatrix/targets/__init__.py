"""Targets: their spellings, and what each means on a host."""
