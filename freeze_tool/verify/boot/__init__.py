"""Booting kernels in QEMU and driving a library's callers in them."""
