"""`check`: how to serve a model, and what its chat template does to ordinary conversations."""
