"""Errors, files, the cache and outside programs. Nothing here knows C or the kernel."""
