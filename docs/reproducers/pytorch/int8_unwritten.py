"""PyTorch: an int8 product leaves its output unwritten.

Needs AVX-512 with VNNI, as on an Intel Ice Lake.
"""

import torch

a, b = torch.ones(2, 1, dtype=torch.int8), torch.ones(3, 1, dtype=torch.int8)
out = torch.full((2, 3), -1, dtype=torch.int32)
print(torch._int_mm(a, b.T, out=out)[0].tolist())  # [-1, -1, -1], not [1, 1, 1]
