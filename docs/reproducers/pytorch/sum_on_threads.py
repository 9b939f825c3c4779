"""PyTorch: a 16-bit sum rounds the part of each thread."""

import torch

torch.set_num_threads(2)
x = torch.ones(2**17)
x[2**16 :] = -1
x[0] = 2
print(x.bfloat16().sum().item())  # 0.0, not 1.0
print(x.half().sum().item())  # nan, not 1.0
