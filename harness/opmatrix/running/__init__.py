"""Runs a case between two workers that share its buffers: the oracle's, and the backend's.

A kernel that corrupts its process can't touch the reference that it is judged against.
"""
