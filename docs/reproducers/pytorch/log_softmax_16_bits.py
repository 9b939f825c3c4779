"""PyTorch: a 16-bit log_softmax rounds its sum."""

import torch

x = torch.tensor([0, -6], dtype=torch.bfloat16)
print(f"{x.log_softmax(0)[0]:.5f}")  # 0.00000, not -0.00247
print(torch.zeros(65536, dtype=torch.float16).log_softmax(0)[0].item())  # -inf, not -11.09375
