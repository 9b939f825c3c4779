"""The on-disk cache that runs share. It holds no verdicts, and a fault in it never fails a run."""
