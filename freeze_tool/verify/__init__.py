"""Proving a patch in a real kernel: builds before and after, and boots."""
