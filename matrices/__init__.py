"""The bundled matrices."""
