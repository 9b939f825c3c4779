"""Finds coverage that is paid for twice, and coverage that is missing."""
