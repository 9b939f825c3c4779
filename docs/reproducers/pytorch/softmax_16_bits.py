"""PyTorch: a 16-bit softmax rounds twice."""

import torch

x = torch.tensor([[-1.34375], [0]], dtype=torch.float16)
print(f"{x.softmax(0)[0, 0]:.5f}")  # 0.20703, not 0.20691
