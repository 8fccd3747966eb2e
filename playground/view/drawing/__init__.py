"""Writing a trace into the viewer's data, whole or as it arrives."""
