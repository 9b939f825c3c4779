"""Makes inputs and judges outputs. It knows no backend."""
