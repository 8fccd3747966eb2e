"""Many responses in one file."""
