"""Many responses as a table. Rows are made in parallel, then totalled or stored for searching."""
