"""Replacing a map, one copy or fill, and an unmap with the kernel's helper for it."""
