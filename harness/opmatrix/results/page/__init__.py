"""The HTML report: one file that needs no network, and no script for its verdict, grid and first failures."""
