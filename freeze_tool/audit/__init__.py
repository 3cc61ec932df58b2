"""Find where a tree's copy of a library came from, and what was changed on top of it."""
