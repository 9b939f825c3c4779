"""Reduces a failing case to simpler parameters that fail in the same way. It knows no operator."""
