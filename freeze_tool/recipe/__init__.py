"""The rules files: their schema, and loading them."""
