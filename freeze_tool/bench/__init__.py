"""Comparing a tree's zstd before and after a patch, in user space."""
