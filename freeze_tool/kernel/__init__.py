"""Read a kernel tree, find out what it offers, and apply a patch to it."""
