"""PyTorch: gelu leaves a view unwritten."""

import torch

out = torch.zeros(4)[::2]
torch.nn.functional.gelu(torch.full((2,), 8.0), out=out)
print(out.tolist())  # [0.0, 0.0], not [8.0, 8.0]
