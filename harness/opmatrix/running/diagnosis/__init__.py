"""Explains a worker's crash or hang from its record: the causes, the stacks and the native libraries."""
