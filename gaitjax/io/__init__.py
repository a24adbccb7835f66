"""One module per file format, the limits on their size, and safe writes."""
