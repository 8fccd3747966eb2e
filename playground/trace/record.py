"""A trace: one linear generation, as a few frozen parts. `builder.py` fills them in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Concatenate, ParamSpec

from playground.errors import InputError
from playground.files import write_text
from playground.trace.file import dump_trace
from playground.trace.parts import Coverage, Ending, Output, Prompt, Provenance, RecordedRequest, TokenizerFacts
from playground.trace.server import ServerReply
from playground.trace.settling import Settling
from playground.trace.token import Token
from playground.trace.trace_set import TraceSet, own_set
from playground.wording import counted

REPLACEMENT = "\ufffd"

_Fields = ParamSpec("_Fields")
_NO_ENDING = Ending()


def text_of(tokens: Sequence[Token]) -> str:
    """Join the tokens' texts. An unfinished last character becomes U+FFFD, as in `tokenizer.decode`."""
    text = "".join([token.text for token in tokens])
    return text + REPLACEMENT if tokens and tokens[-1].partial else text


def _copier(part: str, kind: Callable[_Fields, object]) -> Callable[Concatenate["Trace", _Fields], "Trace"]:
    """A method that copies a trace, with other values in one part. Its keywords are typed as those of `kind`."""

    def copy(trace: "Trace", /, *_: Any, **changes: Any) -> "Trace":
        return replace(trace, **{part: replace(getattr(trace, part), **changes)})

    return copy


@dataclass(frozen=True)
class Trace:
    """One generation. docs/library.md says which of its names are public."""

    provenance: Provenance = field(default_factory=Provenance)
    request: RecordedRequest = field(default_factory=RecordedRequest)
    prompt: Prompt = field(default_factory=Prompt)
    output: Output = field(default_factory=Output)
    coverage: Coverage = field(default_factory=Coverage)
    tokenizer: TokenizerFacts = field(default_factory=TokenizerFacts)
    server: ServerReply | None = None
    ending: Ending = _NO_ENDING
    settling: Settling | None = None  # the result of the latest `settle`

    # The set that the trace has joined, and its index there. `TraceSet.add` fills these in.
    joined_set: "TraceSet[Trace] | None" = field(default=None, init=False, compare=False)
    index: int = field(default=0, init=False, compare=False)

    _repr_html_: ClassVar[Callable[["Trace"], str]]  # what a notebook shows
    early_answers: ClassVar[Any]  # a property: the points of `settle --json`
    settle_summary: ClassVar[Any]  # a property: all of `settle --json`, or None

    with_provenance = _copier("provenance", Provenance)
    with_request = _copier("request", RecordedRequest)
    with_prompt = _copier("prompt", Prompt)
    with_output = _copier("output", Output)
    with_coverage = _copier("coverage", Coverage)
    with_tokenizer = _copier("tokenizer", TokenizerFacts)

    def __repr__(self) -> str:
        ids = self.output_ids
        text = self.text or (self.server.text if self.server else "")
        size = counted(len(text), "character") if ids is None else counted(len(ids), "token")
        facts = [size, self.provenance.origin]
        if self.provenance.model:
            facts.append(f"model={self.provenance.model[:60]!r}")
        if self.ending.finish_reason:
            facts.append(f"finish_reason={self.ending.finish_reason[:60]!r}")
        if len(self.family) > 1:
            facts.append(f"{self.index + 1} of {len(self.family)} in its set")
        return f"<Trace: {', '.join(facts)}>"

    @property
    def title(self) -> str | None:
        return self.provenance.title

    @property
    def note(self) -> str | None:
        return self.provenance.note

    @property
    def parser(self) -> str | None:
        return self.provenance.parser

    @property
    def tokens(self) -> list[Token] | None:
        return self.output.tokens

    @property
    def text(self) -> str | None:
        """The raw output; None where only a server's split, or IDs with no tokenizer, are known."""
        output = self.output
        return output.untokenised_text if output.tokens is None else text_of(output.tokens)

    @property
    def output_ids(self) -> list[int] | None:
        output = self.output
        return output.undecoded_ids if output.tokens is None else [token.id for token in output.tokens]

    @property
    def prompt_ids(self) -> list[int] | None:
        prompt = self.prompt
        return prompt.undecoded_ids if prompt.tokens is None else [token.id for token in prompt.tokens]

    @property
    def trace_set(self) -> "TraceSet[Trace]":
        """A new trace, or a copy, is alone in a set until it joins another.

        That set is made on demand. It and its trace refer to each other, so only the garbage collector can free them.
        """
        return self.joined_set or own_set(self)

    @property
    def is_from_file(self) -> bool:
        return self.joined_set is not None and self.joined_set.from_file

    @property
    def family(self) -> list["Trace"]:
        return self.trace_set.traces

    @property
    def parent(self) -> int | None:
        return self.trace_set.links[self.index].parent

    @property
    def fork(self) -> int | None:
        return self.trace_set.links[self.index].fork

    @property
    def trunk(self) -> "Trace":
        """The original trace behind any chain of branches. A trace that is not a branch is its own trunk."""
        trace = self
        while trace.parent is not None and trace.fork is not None:
            trace = self.family[trace.parent]
        return trace

    @property
    def gold(self) -> str | None:
        """The right answer, where one was given. A branch has its trunk's."""
        return self.request.gold or self.trunk.request.gold

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this trace, with the rest of its set, to a file that opens with no model or network."""
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"save takes a path, not {type(path).__name__}.")
        write_text(Path(path), dump_trace(self))


def is_cut_off(trace: Trace) -> bool:
    """Whether a limit, a stop or a failure ended the output, and not the model."""
    ending = trace.ending
    return ending.finish_reason in ("length", "stopped", "error") or ending.stop_reason is not None
