"""Reads the JSON graph in a `torch.export` archive, without PyTorch."""
