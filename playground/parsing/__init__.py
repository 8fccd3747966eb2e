"""Formats as data, the one state machine that reads them, and the lanes that it produces."""
