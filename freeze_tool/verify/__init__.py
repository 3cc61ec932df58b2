"""Try a patch in a real kernel: build the tree before and after it, and boot both."""
