"""Many responses at once: logs, JSON arrays, Parquet files and the Hub's datasets. Each is read as lines of JSON."""
