"""The manual's example project, which `opmatrix init` copies."""
