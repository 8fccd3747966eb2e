"""Conversations: a request's history as turns, the reply that each turn repeats, and what was lost on the way back."""
