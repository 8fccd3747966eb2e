"""Quicker bf16 for CPUs that lack it."""
