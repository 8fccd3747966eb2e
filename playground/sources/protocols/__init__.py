"""What servers send, whole or streamed, pasted or live."""
