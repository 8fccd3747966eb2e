"""What a thought does, whatever its format."""
