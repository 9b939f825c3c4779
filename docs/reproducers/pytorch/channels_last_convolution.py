"""PyTorch: a channels-last convolution is wrong on one thread.

Needs AVX-512, as on an Intel Ice Lake.
"""

import torch

torch.set_num_threads(1)
x = torch.arange(15.0).view(1, 3, 5, 1).permute(0, 3, 1, 2)
out = torch.nn.functional.conv2d(x, torch.ones(2, 1, 4, 4), stride=(1, 2), padding=(1, 0))
print(bool((out == 78).all()))  # False, not True
