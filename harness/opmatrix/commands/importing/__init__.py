"""The `opmatrix import` command. A reader for each format lists the layers, which become a matrix's rows."""
