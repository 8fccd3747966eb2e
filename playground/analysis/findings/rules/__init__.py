"""One small function for each thing that goes wrong. Each takes the evidence and returns a finding, or None."""
