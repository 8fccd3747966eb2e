"""Structured output: a JSON schema, enforced from where the lead parser says that content starts."""

import json
import re
from functools import lru_cache

from llguidance import LLMatcher, LLTokenizer

from playground.errors import InputError
from playground.generation.controls.schema import read_schema
from playground.generation.controls.transcript import Transcript
from playground.generation.prompt import encode_continuation
from playground.generation.settings import Settings
from playground.generation.turns import whole_turn
from playground.hub import first_line
from playground.models.profile import Profile
from playground.parsing.lane import Split
from playground.trace import Output, Prompt, Provenance, RecordedRequest, Trace, text_of

# Whitespace is bounded, or a model that would rather write prose pads the JSON instead. Indentation still fits.
_OPTIONS = {"x-guidance": {"whitespace_pattern": r" {1,2}|\n[ \t]{0,24}"}}
_AFTER_BLANK_LINE = "start: /[ \\n]{1,2}/? value\nvalue: %json "
_REWORDINGS = {
    r"regex parse error: (.*) error: (.*)": r"in the pattern `\1`: \2",
    r"Unimplemented keys: \[(.*)\]": r"\1 cannot be checked while the answer is being written. Leave that out",
    r"Pointer '(.*)' does not exist": r"the $ref #\1 leads nowhere",
    r"oneOf constraints are not supported.*": "its oneOf has choices that overlap. Write anyOf instead",
}


def compile_schema(text: str) -> str:
    """Compile a JSON schema to an llguidance grammar. Raises `InputError` if it cannot be enforced in full."""
    source = json.dumps(read_schema(text) | _OPTIONS)
    try:
        fault = LLMatcher.validate_grammar(LLMatcher.grammar_from_json_schema(source))
    except ValueError as error:
        fault = str(error)
    if fault:
        raise InputError(f"The JSON schema cannot be enforced: {_in_plain_words(fault)}.")
    return _AFTER_BLANK_LINE + source


def _in_plain_words(fault: str) -> str:
    said = first_line(fault)
    for theirs, ours in _REWORDINGS.items():
        if found := re.fullmatch(theirs, said):
            return found.expand(ours)
    return said


class Grammar:
    def __init__(self, transcript: Transcript, settings: Settings, profile: Profile) -> None:
        self._transcript = transcript
        self._eos_ids = profile.eos_ids
        self._from_start = settings.enforce_from_start
        self.start: int | None = None  # the token at which enforcement began
        self._matcher = None
        if settings.json_schema is not None:
            self._matcher = LLMatcher(llguidance_tokenizer(profile), compile_schema(settings.json_schema), log_level=0)

    def begin_if_due(self, candidate: int | None = None) -> bool:
        """Begin to enforce the schema if the answer has started, and say whether this call began it.

        A model may be free either to think or to answer at once. Then only its `candidate` token tells which.
        """
        transcript = self._transcript
        if self._matcher is None or self.start is not None:
            return False
        if self._from_start:
            prefilled = _prefilled(transcript.trace)
            begun_in_block = prefilled.reasoning if prefilled.reasoning.startswith(("{", "[")) else ""
            return self._begin(self._matcher, 0, prefilled.answer or begun_in_block, first=0)
        content_start = transcript.reader.content_start
        if transcript.in_reasoning or transcript.reader.machine.has_called:  # a tool call is no answer
            return False
        if content_start is None and not (candidate is not None and self._answers(candidate)):
            return False
        first = transcript.answer_start
        if first is None:  # no answer text yet, so start at any text held back as a possible marker
            assert transcript.reader.index
            first = transcript.reader.index.first_at(transcript.reader.machine.position)
        start = first if content_start is None else content_start
        return self._begin(self._matcher, start, _prefilled(transcript.trace).answer, first)

    def allowed(self) -> bytes | None:
        """A byte for each ID, which is 0 where the schema forbids it now."""
        if self._matcher is None or self.start is None:
            return None
        allowed = self._matcher.compute_logit_bias()
        if self._matcher.is_error():
            raise InputError(f"The JSON schema cannot be enforced here: {first_line(self._matcher.get_error())}.")
        return allowed

    def accept(self, token_id: int) -> None:
        if self._matcher is not None and self.start is not None:
            self._matcher.consume_token(token_id)

    def _answers(self, candidate: int) -> bool:
        if candidate in self._eos_ids:  # an empty answer fits no schema
            return self._transcript.in_answer or not self._transcript.tokens
        return self._transcript.would_answer(candidate)

    def _begin(self, matcher: LLMatcher, start: int, prefilled: str, first: int) -> bool:
        """Start enforcing the schema, after feeding the matcher any prefill and answer tokens already written."""
        written = [*self._transcript.vocabulary.encode(prefilled), *self._transcript.tokens[first:]]
        if not written:
            # The grammar allows only a little whitespace before the JSON. What was written before a pause counts too.
            text = text_of(self._transcript.tokens)
            matcher.try_consume_tokens(encode_continuation(self._transcript.vocabulary, text[len(text.rstrip()) :]))
        elif not matcher.consume_tokens([token.id for token in written]):
            raise InputError("The answer so far does not fit the JSON schema. Change it, or remove the schema.")
        self.start = start
        return True


def _prefilled(trace: Trace) -> Split:
    """The reasoning and the answer that the prefill alone holds."""
    opening = Trace(
        prompt=Prompt(text=trace.prompt.text),
        request=RecordedRequest(prefill=trace.request.prefill),
        provenance=Provenance(parser=trace.parser, formats=trace.provenance.formats),
        output=Output(tokens=[]),
    )
    return whole_turn(opening).split


@lru_cache(maxsize=2)
def llguidance_tokenizer(profile: Profile) -> LLTokenizer:
    return LLTokenizer(profile.vocabulary.tokenizer.to_str(), eos_token=list(profile.eos_ids) or None)
