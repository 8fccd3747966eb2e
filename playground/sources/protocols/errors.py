"""Data that holds no output: a server's error, in any protocol, or something else altogether."""

from playground.errors import InputError
from playground.sources.failures.signatures import recognise
from playground.sources.protocols.update import Fields, at


class NoResponse(InputError):
    """The data is well formed but is not a response. It may be a request, or a model's own JSON answer."""


class NoOutput(InputError):
    """The data is well formed, and describes an exchange that failed."""


class ServerError(NoOutput):
    def __init__(self, message: str) -> None:
        super().__init__(f"The server sent an error: {' '.join(message.split())}")
        self.said = message


class PossibleServerError(ServerError, NoResponse):
    """Data such as `{"error": "..."}`, which may be Ollama's error or a model's own answer."""


def why_no_response(data: Fields) -> InputError:
    match data:
        case {"error": {"message": str(text)}} | {"object": "error", "message": str(text)}:
            return ServerError(text)
        case {"type": "error", "message": str(text)} | {"Error": {"Message": str(text)}}:
            return ServerError(text)
        case {"error": str(text)} | {"detail": str(text)} | {"code": int(), "message": str(text), "type": str()}:
            return ServerError(text) if recognise(text, is_error=False) else PossibleServerError(text)
        case {"object": "chat.completion" | "chat.completion.chunk" | "text_completion"}:
            return InputError("The response is malformed: it has no list of choices.")
        case {"version": _, "traces": list()}:
            return InputError("The trace file is damaged: its `kind` is missing or wrong.")
    for key in data:  # Bedrock names the event after the exception
        said = at(data, key, "message")
        if key.endswith("Exception") and isinstance(said, str):
            return ServerError(said)
    return NoResponse("This is no response of a known shape.")
