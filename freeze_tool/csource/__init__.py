"""This package reads and edits C. It knows nothing of any library, or of the kernel."""
