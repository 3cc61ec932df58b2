"""Write patches for `git am`, and read them back."""
