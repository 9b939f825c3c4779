"""The bundled backends, one package each. They use only the public API, and the core imports none of them.

In each package, the planner imports `description`, and a worker imports `session`.
"""
