"""The target `onednn`: oneDNN 3, through its C API."""
