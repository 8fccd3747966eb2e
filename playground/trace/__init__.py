"""The record of one generation, the set that it belongs to, and their file."""

from playground.trace.record import Alternative, Origin, Token, Trace, text_of
from playground.trace.server import Chunk, ServerReply
from playground.trace.trace_set import TraceSet

__all__ = ["Alternative", "Chunk", "Origin", "ServerReply", "Token", "Trace", "TraceSet", "text_of"]
