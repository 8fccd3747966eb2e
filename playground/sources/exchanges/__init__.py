"""From data to traces: a request, the updates of its response, and the files that tools keep them in."""
