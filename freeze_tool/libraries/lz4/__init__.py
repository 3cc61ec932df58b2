"""LZ4 needs no code: its recipe says everything, and program.toml describes its program."""
