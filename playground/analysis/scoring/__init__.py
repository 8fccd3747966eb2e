"""Many responses against their gold answers: a score for each, and what the scores come to."""
