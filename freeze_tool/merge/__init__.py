"""Keeping the kernel's own changes: the base, the three-way merge, and resolutions."""
