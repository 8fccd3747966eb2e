"""Scores many responses against their gold answers, and summarises the scores."""
