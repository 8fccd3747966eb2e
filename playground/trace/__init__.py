"""The record of one generation, the set that it belongs to, and their file."""

from playground.trace.record import Origin, Trace, text_of
from playground.trace.server import Chunk, Piece, ServerReply
from playground.trace.token import Alternative, Token
from playground.trace.tool_call import ToolCall
from playground.trace.trace_set import TraceSet

__all__ = [
    "Alternative",
    "Chunk",
    "Origin",
    "Piece",
    "ServerReply",
    "Token",
    "ToolCall",
    "Trace",
    "TraceSet",
    "text_of",
]
