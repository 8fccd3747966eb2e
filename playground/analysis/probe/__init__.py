"""Trying a request, or a whole deployment, on a live server."""
