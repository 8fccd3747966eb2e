"""Quicker layers for a CPU: in 8 and 4 bits, and in bf16 where the CPU lacks it."""
