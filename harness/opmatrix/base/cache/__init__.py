"""What a run keeps on disk for the next. No fault of the cache fails a run, and no verdict is in it."""
