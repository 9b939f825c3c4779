"""The bundled backends, a package each. They use only the public API, and the core imports none of them.

In each, `description` is what the planner imports, and `session` what a worker imports.
"""
