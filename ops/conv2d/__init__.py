"""Two-dimensional convolution, with an optional bias and ReLU."""
