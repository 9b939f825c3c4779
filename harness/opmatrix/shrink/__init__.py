"""Reduces a failing case to the smallest parameters that fail in the same way. It knows no operator."""
