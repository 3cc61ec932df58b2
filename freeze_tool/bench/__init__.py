"""Compare a tree's copy of a library before and after a patch, in user space."""
