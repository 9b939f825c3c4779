"""PyTorch: flash attention turns NaN into zeros."""

import torch

q, k = torch.full((1, 1, 1, 1), torch.nan), torch.ones(1, 1, 3, 1)
print(torch.nn.functional.scaled_dot_product_attention(q, k, k).item())  # 0.0, not nan
