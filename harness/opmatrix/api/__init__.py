"""What operators and kernels are written against, and how their files are found."""
