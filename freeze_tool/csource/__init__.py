"""Reading and editing C. Knows nothing of zstd or the kernel."""
