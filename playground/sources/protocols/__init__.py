"""One adapter for each protocol. It turns a response, or one event of a stream, into updates."""
