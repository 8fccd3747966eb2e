"""What a server said about an output, beside the output itself."""

from dataclasses import dataclass, field
from typing import Literal

from playground.trace.values import Probability, Whole

ENGINE_TITLES = {
    "vllm": "vLLM",
    "sglang": "SGLang",
    "llama.cpp": "llama.cpp",
    "ollama": "Ollama",
    "transformers": "transformers",
}
# Chat and text completions, and the engines' own routes, go by their engine's title.
PROTOCOL_TITLES = {
    "responses": "Responses API",
    "messages": "Messages API",
    "gemini": "Gemini",
    "bedrock": "Bedrock Converse",
    "cohere": "Cohere",
    "langchain": "LangChain",
}


@dataclass(frozen=True, slots=True)
class Chunk:
    """One delta of a stream, as the server cut it."""

    reasoning: str = ""
    content: str = ""
    tool_call: str = ""
    token_count: Whole | None = None


@dataclass(frozen=True, slots=True)
class Score:
    """One token's probability, and that of each alternative whose ID the server gave."""

    probability: Probability | None = None
    alternatives: tuple[tuple[Whole, Probability], ...] = ()


@dataclass
class ServerReply:
    # A chat endpoint may have split or trimmed the output; a completion endpoint returns it raw.
    api: Literal["chat", "completion"] = "chat"
    engine: str | None = None
    protocol: str | None = None
    reasoning: str = ""
    content: str = ""
    tool_calls: list[str] = field(default_factory=list)
    reasoning_field: str | None = None
    empty_reasoning_fields: list[str] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)  # one for each undecoded ID, until a tokenizer makes tokens
    # The server's counts. They show which limit cut an output, and on the Responses API that one did.
    token_total: Whole | None = None
    prompt_total: Whole | None = None
