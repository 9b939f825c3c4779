"""Subgraphs that Relax fuses into one kernel."""
