"""Faster linear layers for a CPU: int8, int4, and bf16 on CPUs without native bf16."""
