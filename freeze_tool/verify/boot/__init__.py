"""Booting kernels in QEMU and driving zstd's callers in them."""
