"""PyTorch: two 16-bit convolutions add in 16 bits.

The transposed convolution rounds the sum of each tap, and adds the taps and the bias in the output. The
weight gradient adds the images of a batch in the same way. oneDNN is turned off here, so that any CPU
prints the same.
"""

import torch

x = torch.ones(4096, 1, 1, 1, dtype=torch.float16)
row = x.view(1, 1, 1, 4096)[..., :300].bfloat16()
with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
    print(torch.nn.grad.conv2d_weight(x, (1, 1, 1, 1), x).item())  # 2048.0, not 4096.0
    print(torch.nn.functional.conv_transpose2d(row, row).max().item())  # 256.0, not 300.0
