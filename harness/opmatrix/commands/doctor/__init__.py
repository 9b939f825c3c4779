"""`opmatrix doctor`: runs a small case on each target, and looks into the worker that ran it."""
