"""Decides which cases and hand-written tests a run has, and what becomes of each on its host."""
