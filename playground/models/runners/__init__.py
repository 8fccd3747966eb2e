"""A runner advances a job's rows by one token. It knows nothing of parsers."""
