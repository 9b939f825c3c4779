"""Compiles cases without running them, and finds equal machine code and features that no code uses."""
