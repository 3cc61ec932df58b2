"""Writing patches for `git am`, and reading them back."""
