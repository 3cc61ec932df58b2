"""Whether a state of upstream still imports cleanly and works."""
