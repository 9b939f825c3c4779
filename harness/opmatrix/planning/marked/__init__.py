"""The selection of hand-written tests, by the rules for cases."""
