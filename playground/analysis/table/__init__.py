"""Many responses as a table: a row for each, made on every core, then totalled or kept to be searched."""
