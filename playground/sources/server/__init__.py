"""Asking a live server."""
