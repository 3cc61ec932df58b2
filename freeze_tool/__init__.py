"""Carry upstream zstd into the Linux kernel."""

__version__ = "0.1.0"
