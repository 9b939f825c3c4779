"""The classes and decorators for writing operators, kernels and backends, and the code that finds them."""
