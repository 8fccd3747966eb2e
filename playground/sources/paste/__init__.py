"""Unwrapping pasted text, down to the data or the output in it."""
