"""PyTorch: gelu turns infinity into NaN.

Needs AVX-512, as on an AMD Zen 4.
"""

import torch

print(torch.nn.functional.gelu(torch.full((2,), torch.inf))[0].item())  # nan, not inf
