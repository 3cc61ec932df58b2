"""Explain a patch, and find what in it was not generated."""
