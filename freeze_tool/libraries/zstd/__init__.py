"""The code of the zstd recipe."""
