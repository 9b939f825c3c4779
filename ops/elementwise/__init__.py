"""Arithmetic, activations and casts: one element of each input to each output."""
