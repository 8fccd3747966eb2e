"""Chat templates: rendered in a sandbox, and understood by comparing what they write for marked conversations."""
