"""Fitting the files that the kernel owns to a new set of sources."""
