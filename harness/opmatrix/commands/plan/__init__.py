"""`opmatrix plan`: what would run, why the rest would not, and how long it would take."""
