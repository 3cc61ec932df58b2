"""`freeze init`: write the recipe for a copy that a tree already holds."""
