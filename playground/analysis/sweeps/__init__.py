"""Testing parsers: chunk sweeps, shrinking and conformance."""
