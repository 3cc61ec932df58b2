"""What this machine has of the outside tools."""
