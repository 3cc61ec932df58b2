"""Reading a kernel tree and probing what it offers."""
