"""Reads oneDNN's two text formats: `ONEDNN_VERBOSE` logs and benchdnn's batch files."""
