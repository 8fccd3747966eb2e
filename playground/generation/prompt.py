"""The trace that a job begins with: its prompt, and for a branch the tokens that it keeps."""

import json
import re
import secrets

from playground import limits
from playground.analysis.quoting import without_folders
from playground.errors import InputError
from playground.generation.controls.schema import read_schema
from playground.generation.job import Job
from playground.generation.turns import Message, for_template
from playground.lanes import find_parser, resolve_parser
from playground.models.profile import Profile
from playground.trace import Output, Provenance, RecordedRequest, Token, Trace, TraceBuilder, text_of
from playground.trace.parts import ReasoningFate
from playground.trace.record import REPLACEMENT
from playground.vocabulary import Vocabulary

_ANCHOR = "\x02"  # a character that no tokenizer merges with the text after it


def begin_trace(job: Job, profile: Profile) -> Trace:
    vocabulary = profile.vocabulary
    trace = Trace(
        provenance=Provenance(
            origin="generated",
            model=profile.name,
            parser=job.settings.parser or profile.format.name,
            formats=profile.formats_beside(job.formats),
        ),
        request=RecordedRequest(
            messages=list(job.messages) if job.raw_prompt is None else [],
            tools=job.tools,
            prefill=job.prefill,
            thinking=job.settings.thinking,
        ),
        output=Output(tokens=[]),
    )
    vocabulary.stamp(trace)
    if job.parent is not None and job.fork is not None:
        _inherit(trace, job.parent, job.fork, vocabulary)
    else:
        TraceBuilder(trace).set_prompt(
            text=_render(job, trace, profile) + job.prefill, earlier_reasoning=_fate_of_reasoning(job, trace, profile)
        )
    TraceBuilder(trace).set_prompt(tokens=trace.prompt.tokens or _encode(vocabulary, trace.prompt.text or ""))
    if not trace.prompt.tokens:
        raise InputError("The prompt is empty.")
    return trace


def encode_continuation(vocabulary: Vocabulary, text: str) -> list[int]:
    """The IDs of text in the middle of an output, without the space that SentencePiece puts before a first word."""
    tokens = vocabulary.decode(token.id for token in _encode(vocabulary, text))
    if text_of(tokens) == f" {text}":
        tokens = vocabulary.encode(_ANCHOR + text)[len(vocabulary.encode(_ANCHOR)) :]
    return [token.id for token in tokens]


def _encode(vocabulary: Vocabulary, text: str) -> list[Token]:
    if len(text) > limits.PROMPT_CHARACTERS:
        raise InputError(f"The prompt is longer than the limit of {limits.PROMPT_CHARACTERS:,} characters.")
    return vocabulary.encode(text)


def _render(job: Job, trace: Trace, profile: Profile) -> str:
    if job.raw_prompt is not None:
        return job.raw_prompt
    if not job.messages:
        raise InputError("There is no message to answer.")
    if job.settings.thinking is False and profile.switch is None:
        _refuse_thinking_off(trace, profile)
    messages = _asking_for(job.settings.json_schema, job.messages)
    return profile.render(_fitted(messages, trace, profile), job.settings.thinking, job.tools)


def _asking_for(schema: str | None, messages: list[Message]) -> list[Message]:
    """The messages, with a request for JSON in this schema at the start of the last user message.

    A model that is not told the schema plans prose, and fills the JSON with whitespace or nonsense. A system message is
    not used, since it would replace the template's own.
    """
    places = [place for place, message in enumerate(messages) if message.get("role") == "user"]
    if schema is None or not places:
        return messages
    request = f"Answer in JSON that fits this schema:\n{json.dumps(read_schema(schema), ensure_ascii=False)}\n\n"
    last = messages[places[-1]]
    content = last.get("content") or ""
    content = [{"type": "text", "text": request}, *content] if isinstance(content, list) else f"{request}{content}"
    return [*messages[: places[-1]], last | {"content": content}, *messages[places[-1] + 1 :]]


def _refuse_thinking_off(trace: Trace, profile: Profile) -> None:
    """Refuse `thinking=False` for a template with no switch. If the model is not known to think, only add a note."""
    lack = f"The chat template of {without_folders(profile.name)} has no thinking switch"
    format = profile.format
    if not format.reasoning_markers:
        TraceBuilder(trace).describe(note=f"{lack}, so the prompt is the same as with thinking on.")
        return
    instead = " A thinking budget of 0 ends its thought at once." if format.exit_text else ""
    raise InputError(f"{lack}, so thinking cannot be turned off. Leave it on.{instead}")


def _fitted(messages: list[Message], trace: Trace, profile: Profile) -> list[Message]:
    """The messages as the template expects them. If the model has no reasoning format, the lead parser's is used."""
    format = profile.format
    if not format.reasoning_markers:
        format = find_parser(resolve_parser(trace.parser or profile.format.name, trace), trace).stream_format or format
    return [for_template(message, profile.template or "", format) for message in messages]


def _fate_of_reasoning(job: Job, trace: Trace, profile: Profile) -> list[ReasoningFate]:
    """Whether the template kept each earlier turn's reasoning.

    It renders again with a random word in place of each thought, since the real text may be in the prompt by chance.
    """
    words = {
        number: f"thought{secrets.token_hex(8)}" if message.get("reasoning_content") else None
        for number, message in enumerate(trace.request.messages)
        if message["role"] == "assistant"
    }
    if not any(words.values()):
        return []
    marked = [
        message | {"reasoning_content": words[number]} if words.get(number) else message
        for number, message in enumerate(trace.request.messages)
    ]
    sent = _fitted(marked, trace, profile)
    kept = set(re.findall("thought[0-9a-f]{16}", profile.render(sent, job.settings.thinking, job.tools)))
    fates: list[ReasoningFate] = []
    for number, word in words.items():
        if word is None:
            fates.append("none")
        elif word in kept:
            fates.append("kept")
        elif word in str(sent[number]):  # the template was given it, and left it out
            fates.append("dropped")
        else:
            fates.append("unsent")
    return fates


def _inherit(trace: Trace, parent: Trace, fork: int, vocabulary: Vocabulary) -> None:
    TraceBuilder(trace).set_prompt(
        text=parent.prompt.text, earlier_reasoning=parent.prompt.earlier_reasoning, tokens=parent.prompt.tokens
    )
    TraceBuilder(trace).set_output(
        tokens=(parent.tokens or [])[:fork],
        token_seconds=(parent.output.token_seconds + [0.0] * fork)[:fork],
        retokenised=trace.output.retokenised or parent.output.retokenised,
    )
    if parent.output.answer_now_at is not None and parent.output.answer_now_at < fork:
        TraceBuilder(trace).set_output(answer_now_at=parent.output.answer_now_at)
    if token := foreign_token(parent, vocabulary):
        raise InputError(
            f"{trace.provenance.model} has another vocabulary than this trace, "
            f"in which ID {token.id} is {token.piece!r:.40}. Continue with the model that wrote it."
        )


def foreign_token(trace: Trace, vocabulary: Vocabulary) -> Token | None:
    """The first token of the trace whose ID means something else in this vocabulary, or None."""
    tokens = [*(trace.prompt.tokens or ()), *(trace.tokens or ())]
    return next((token for token in tokens if not _is_in(vocabulary, token)), None)


def _is_in(vocabulary: Vocabulary, token: Token) -> bool:
    """Whether the token's ID has the same text or piece in this vocabulary.

    The comparison is loose, since a server reports only a token's text, and reports part of a character as U+FFFD.
    """
    try:
        spellings = {vocabulary.lookup(token.id)[0], vocabulary.label(token.id)}
        is_spelled = not spellings.isdisjoint([token.text, token.piece, token.piece.replace("▁", " ")])
        return is_spelled or REPLACEMENT in "".join([*spellings, token.piece, token.text])
    except InputError:
        return False
