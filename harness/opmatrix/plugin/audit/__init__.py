"""`pytest --matrix-audit`, which watches what tests compile and lists the targets that gave the same code."""
