"""Analyses a thought and its answer in any format: steps, loops, final values and grades."""
