"""Check that a state of upstream still imports cleanly and works."""
