"""The compile cache, which works out what a kernel's code depends on, and finds that code again."""
