"""The planning worker, which imports the operators and kernels, reads the matrices and examines the host.

An operator's validators and a kernel's `supports` are a project's own code, so all of this runs in a
subprocess. `service.py` has its entry points, and `planning/client.py` calls them.
"""
