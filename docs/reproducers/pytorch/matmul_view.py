"""PyTorch: a product with one shared matrix can't fill a view.

`matmul` copies its flat result into `out` without restoring the shape.
"""

import torch

out = torch.empty(2, 4, 3).mT
try:
    print(torch.matmul(torch.ones(2, 3, 5), torch.ones(5, 4), out=out).max().item())
except RuntimeError as error:
    print(type(error).__name__)  # RuntimeError, not 5.0
