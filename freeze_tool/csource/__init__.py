"""Reading and editing C. Knows nothing of any library or the kernel."""
