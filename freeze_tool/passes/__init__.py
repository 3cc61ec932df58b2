"""One transformation a file. Each is pure and idempotent, and knows no library."""
