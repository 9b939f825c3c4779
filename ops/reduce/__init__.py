"""Sums and maxima along axes."""
