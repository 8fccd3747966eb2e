"""What belongs to one visitor: their screen, stream, lanes, formats, runs and table."""
