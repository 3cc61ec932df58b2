"""Explaining a patch, and finding what in it was not generated."""
