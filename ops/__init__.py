"""The bundled operators and kernels. They use only the public API, as a project's own do."""
