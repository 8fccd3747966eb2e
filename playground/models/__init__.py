"""Local models: the catalogue, the memory plan, loading, and the runners that decode."""
