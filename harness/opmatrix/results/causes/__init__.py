"""Groups failed cases by their likely cause, from the results alone."""
