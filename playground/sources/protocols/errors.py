"""Data that holds no output: a server's error, in any protocol, or something else altogether."""

import re
from typing import NamedTuple

from playground.errors import InputError
from playground.sources.protocols.update import Fields, at

# How each server words the failure of its own parser on a model's output.
_PARSER_FAILURES = {
    "llama.cpp": "Failed to parse (?:input at pos|tool call arguments)|output that does not match the expected"
    "|Invalid diff: |Unexpected content at end of input",
    "ollama": "error parsing tool call|tool call parsing failed|XML syntax error on line",
    # Harmony, in vLLM and SGLang; then Groq, Gemini and Bedrock.
    None: "HarmonyError|Unexpected token \\d+ while expecting|unexpected tokens remaining in message header"
    "|Unexpected EOS while waiting for message header|channel marker present but no channel value"
    "|Unknown (?:channel|recipient): |Error in (?:extracting tool call|reasoning parser)"
    "|generated output that could not be parsed|Failed to (?:call a function|parse tool call)"
    "|Tool call validation failed|malformed[ _](?:function[ _]call|response|model[ _]output|tool[ _]use)"
    "|Model produced invalid sequence",
}


class ParserFailure(NamedTuple):
    engine: str | None
    start: int
    said: str  # to the end of the line


def parser_failure_of(error: str) -> ParserFailure | None:
    for engine, words in _PARSER_FAILURES.items():
        if found := re.search(f"(?:{words}).*", error, re.IGNORECASE):
            return ParserFailure(engine, found.start(), found[0].strip())
    return None


class NoResponse(InputError):
    """The data is sound, and may be anything: a request, or a model's own JSON answer."""


class NoOutput(InputError):
    """The data is sound, and tells of an exchange that failed."""


class ServerError(NoOutput):
    def __init__(self, message: str) -> None:
        super().__init__(f"The server sent an error: {' '.join(message.split())}")
        self.said = message


class PossibleServerError(ServerError, NoResponse):
    """`{"error": "..."}` is how Ollama fails, and also how a model may answer."""


def why_no_response(data: Fields) -> ValueError:
    match data:
        case {"error": {"message": str(text)}} | {"object": "error", "message": str(text)}:
            return ServerError(text)
        case {"type": "error", "message": str(text)} | {"Error": {"Message": str(text)}}:
            return ServerError(text)
        case {"error": str(text)} | {"detail": str(text)} | {"code": int(), "message": str(text), "type": str()}:
            return ServerError(text) if parser_failure_of(text) else PossibleServerError(text)
        case {"object": "chat.completion" | "chat.completion.chunk" | "text_completion"}:
            return InputError("The response is malformed: it has no list of choices.")
        case {"version": _, "traces": list()}:
            return InputError("The trace file is damaged: its `kind` is missing or wrong.")
    for key in data:  # Bedrock names the event after the exception
        if key.endswith("Exception") and isinstance(said := at(data, key, "message"), str):
            return ServerError(said)
    return NoResponse("This is no response of a known shape.")
