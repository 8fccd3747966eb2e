"""Jobs on the user's own server. Nothing here imports torch."""
