"""Pure functions from cases and a host to what will run: mode, select, dedupe."""
