"""Detects a cut-off that the server hid. On the Responses API, llama.cpp and Ollama report one as complete."""

from playground.trace import Trace, TraceBuilder


def reveal_cut(trace: Trace, token_limit: object) -> None:
    total = trace.server and trace.server.protocol == "responses" and trace.server.token_total
    if total and total == token_limit and trace.ending.finish_reason == "stop":
        TraceBuilder(trace).end(finish_reason="length")
        TraceBuilder(trace).remark("called complete though it used every token allowed")
