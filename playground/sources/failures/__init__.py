"""Errors that users paste or servers send: telling one from a model's words, and naming its cause."""
