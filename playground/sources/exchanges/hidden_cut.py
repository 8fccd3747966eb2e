"""On the Responses API, llama.cpp and Ollama call an output that they cut off complete."""

from playground.trace import Trace


def reveal_cut(trace: Trace, token_limit: object) -> None:
    total = trace.server and trace.server.token_total
    if total and total == token_limit and trace.finish_reason == "stop":
        trace.finish_reason = "length"
        trace.note = f"{trace.note}, called complete though it used every token allowed"
