"""The record of one generation, the set that it belongs to, and their file."""

from playground.trace.builder import TraceBuilder
from playground.trace.parts import (
    Coverage,
    Ending,
    Loss,
    Origin,
    Output,
    Prompt,
    Provenance,
    RecordedRequest,
    TokenizerFacts,
)
from playground.trace.record import Trace, text_of
from playground.trace.server import Chunk, Piece, ServerReply
from playground.trace.token import Alternative, Token
from playground.trace.tool_call import ToolCall
from playground.trace.trace_set import TraceSet

__all__ = [
    "Alternative",
    "Chunk",
    "Coverage",
    "Ending",
    "Loss",
    "Origin",
    "Output",
    "Piece",
    "Prompt",
    "Provenance",
    "RecordedRequest",
    "ServerReply",
    "Token",
    "TokenizerFacts",
    "ToolCall",
    "Trace",
    "TraceBuilder",
    "TraceSet",
    "text_of",
]
