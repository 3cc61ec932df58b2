"""Carry an upstream library into the Linux kernel."""

__version__ = "0.3.0"
