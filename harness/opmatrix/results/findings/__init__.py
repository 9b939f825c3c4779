"""Findings about coverage, and the comments that accept them. Both a run and the audit report these."""
