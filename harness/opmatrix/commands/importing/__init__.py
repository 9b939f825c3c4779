"""`opmatrix import`. Each format's reader gives layers, which are checked and then written."""
