"""The target `torch`: PyTorch, eager or compiled by Inductor."""
