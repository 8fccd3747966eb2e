"""What went wrong in a trace, and how to fix it."""
