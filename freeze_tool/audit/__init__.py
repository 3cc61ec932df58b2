"""Where a tree's zstd came from, and what was changed on top of it."""
