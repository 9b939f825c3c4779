"""PyTorch: an odd bfloat16 channel spreads NaN.

Needs AVX-512 without avx512_bf16, as on an Intel Ice Lake.
"""

import torch

x = torch.tensor([[[[1, 1, torch.inf]]]], dtype=torch.bfloat16)
print(torch.nn.functional.conv2d(x, torch.ones_like(x)).item())  # nan, not inf

a, b = torch.ones(2, 17, 17, dtype=torch.bfloat16)
a[0, -1] = torch.inf
print((a @ b)[0, 0].item())  # nan, not inf
