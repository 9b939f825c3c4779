"""The compile cache: what a kernel's code depends on, and the finding of that code again."""
