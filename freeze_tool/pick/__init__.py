"""Backport single upstream commits onto a tree as it stands."""
