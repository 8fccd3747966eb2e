"""A trace among the others of its set: samples, early answers, and two traces side by side."""
