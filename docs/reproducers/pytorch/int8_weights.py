"""PyTorch: a product with int8 weights reads past each row."""

import torch

a = torch.ones(64, dtype=torch.bfloat16)[:5].view(1, 5)
weights = torch.ones(64, dtype=torch.int8)[:5].view(1, 5)
print(torch._weight_int8pack_mm(a, weights, a[0, :1]).item() == 5)  # False, not True
