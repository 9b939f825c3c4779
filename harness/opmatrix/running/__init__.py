"""Runs a case in two workers that share its buffers. The oracle's worker judges, and the backend's launches.

A kernel that corrupts its own process therefore can't touch the reference that it is judged against.
"""
