"""A module for each way to build and launch a kernel, named as `Resolved.backend` names it.

Each has the shape of `base.Backend`, knows no operator, and is imported only by a worker.
"""
