"""An engine's own code, as a parser."""

import difflib
import json
import re
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from playground import limits
from playground.engines.drivers.common import Setup
from playground.engines.environments import INSTALLABLE, NO_PARSER, Environment, find_environment, how_to_add, lane_name
from playground.engines.tokenizer import EngineTokenizer, folder_of, has_invented_ids, tokenizer_for, with_tokens
from playground.engines.worker import WorkerError, stop_workers, worker_of
from playground.errors import InputError
from playground.parsing.align import align
from playground.parsing.calls.syntax import syntax_read_by
from playground.parsing.calls.tools import as_chat_tools, schemas_implied_by, schemas_of
from playground.parsing.lane import Lane, Split
from playground.parsing.matching import format_in
from playground.parsing.parser import Chunks, Parser, ParserOutput, edges_of
from playground.parsing.reader import read_with
from playground.parsing.registry import builtin_format, is_builtin, normalise, turns
from playground.trace import Trace

# vLLM parsers that have their model's token IDs hard-coded, and never ask the tokenizer.
_FIXED_IDS = {"hunyuan_a13b", "openai_gptoss", "+openai"}


class EngineParser(Parser):
    """A reasoning parser, a tool parser or both, as one of an engine's environments registers them."""

    engine: str
    runs_in_worker = needs_checking = True

    def __init__(self, name: str, trace: Trace) -> None:
        engine, _, rest = name.partition(":")
        parsers, _, self._tag = (part.strip() for part in rest.partition("@"))
        parser, plus, tool_parser = (part.strip() for part in parsers.partition("+"))
        self.engine = normalise(engine)
        self.environment = found = find_environment(self.engine, self._tag)
        self.parses_calls = bool(plus)
        parser = NO_PARSER if plus and normalise(parser) in ("", NO_PARSER) else parser
        self._parser = _spelled_as_in(found.names if found else [], parser) or parser
        self._tool_parser = _spelled_as_in(found.tool_names if found else [], tool_parser) or tool_parser
        super().__init__(
            f"{self.engine}:{self._parser}{plus}{self._tool_parser}" + (self._tag and f"@{self._tag}"), trace
        )

        self.syntax = syntax = syntax_read_by(self.engine, tool_parser)
        ours = [f"{parser}@{self.engine}", parser, *["qwen3"] * self._parser.startswith("qwen")]
        # this syntax writes calls as messages, so it implies the format
        if syntax and syntax.header and parser == NO_PARSER:
            ours = [*syntax.formats]
        format = next(map(builtin_format, filter(is_builtin, ours)), None)
        self.format = syntax.added_to(format) if syntax and format else format

    def read(self, chunks: Chunks = None) -> Lane:
        """The engine's lane.

        An unknown parser name raises. A missing engine or tokenizer, a crash or a hang sets `error`.
        """
        output = self.feed(self._tokenised, chunks)
        if output.failure:
            return Lane(Split(self.name), version=self.version, error=output.error)
        deltas = partial(self.deltas_of, self._tokenised, output, chunks)
        lane = align(self.trace, output.split(self.name), self.format, self.parses_calls, deltas)
        notes = self.notes
        tools = self.format.tools if self.format and self.engine != "transformers" and not self.parses_calls else ()
        if any(tool.opener in lane.split.answer for tool in tools):
            notes.append(
                "Only the reasoning parser runs, so a tool call stays in the content. Add +NAME for a tool parser."
            )
        return replace(lane, version=self.version, notes=notes)

    @cached_property
    def _tokenised(self) -> Trace:
        return with_tokens(self.trace)

    @cached_property
    def _setup(self) -> Setup:
        found = self.environment
        thinking = self.trace.request.thinking
        assert found
        if self.parses_calls and self.engine == "transformers":
            raise InputError("A transformers lane reads calls by itself. Leave out the + and what follows it.")
        alone = self.parses_calls and self._parser == NO_PARSER
        parser = None if alone else _registered_name(found, self._parser)
        tool_parser = _registered_tool_name(found, self._parser, self._tool_parser) if self.parses_calls else None
        schemas = schemas_of(self.trace.request.tools) if self.parses_calls or self.engine == "transformers" else {}
        if self.parses_calls and not schemas:  # with no tool on offer, a server looks for no call
            ours = read_with(format_in(self.trace, self.format), self.trace)
            schemas = schemas_implied_by(ours.split.calls) or {"tool": {"type": "object"}}
        return Setup(parser, tool_parser, as_chat_tools(schemas) or None, self._template_kwargs(thinking))

    @cached_property
    def tokenizer(self) -> EngineTokenizer:
        return tokenizer_for(self._tokenised)

    @cached_property
    def _tokenizer_json(self) -> str:
        return json.dumps(self.tokenizer.spec)

    def job(self, trace: Trace, chunks: Chunks) -> dict[str, Any]:
        """The job that a driver needs to replay the trace, except for the tokenizer."""
        tokens = trace.tokens or []
        enders = [*trace.tokenizer.end_of_turn, *turns().end_of_turn, *(self.format.end_of_turn if self.format else ())]
        whole = chunks is None and tokens  # an empty output is streamed, since no server parses it whole
        return {
            "setup": self._setup._asdict(),
            "prompt": self.tokenizer.ids(trace.prompt.tokens) if trace.prompt.tokens else trace.prompt.text or "",
            "ids": self.tokenizer.ids(tokens),
            "cuts": None if whole else edges_of(chunks, len(tokens))[1:-1],
            "stopped": bool(tokens) and tokens[-1].piece in enders,
        }

    def _template_kwargs(self, thinking: bool | None) -> dict[str, Any]:
        if thinking is None:
            return {}
        if switch := self.format and self.format.switch:
            return dict.fromkeys(switch.keywords, switch.on if thinking else switch.off)
        return {"enable_thinking": thinking}

    def feed(self, trace: Trace, chunks: Chunks) -> ParserOutput:
        if obstacle := self._obstacle(trace):
            return ParserOutput(failure="unavailable", error=obstacle)
        assert self.environment
        try:
            reply = worker_of(self.environment).ask(self.job(trace, chunks) | {"tokenizer": self._tokenizer_json})
        except WorkerError as error:
            repair = "Mend it, and reload the engines." if self.environment.own else "Install the engine again."
            return ParserOutput([], error.kind, f"{error} {repair}" if error.kind == "unavailable" else str(error))
        deltas = reply.get("deltas", [])
        if "failure" not in reply:
            headed = bool(self.format and self.format.messages and self.format.messages.channel_prefix)
            return ParserOutput(
                deltas, seconds=reply["seconds"], call_names=reply["call_names"], named_by_header=headed
            )
        kind, cause = reply["failure"]
        if kind == "crash":
            return ParserOutput(deltas, kind, f"{self.name} raised {cause}")
        repair = "Name the tokenizer of a model that this parser is for."
        if cause.startswith(("ImportError", "ModuleNotFoundError")):
            repair = "Add that package to the environment that `engines list` shows."
        elif re.match(r"(AttributeError|TypeError) at \w+_driver\.py", cause):
            repair = "This release's interface differs from that of the tested one, which `engines install` builds."
        elif cause.startswith("KeyError"):
            repair = f"The vocabulary lacks that token. {repair}"
        return ParserOutput(deltas, kind, f"{self.name} cannot run: {cause.rstrip('.')}. {repair}")

    @property
    def reads_fixed_ids(self) -> bool:
        return self.engine == "vllm" and not _FIXED_IDS.isdisjoint(
            (self._setup.reasoning_parser, f"+{self._setup.tool_parser}")
        )

    def _obstacle(self, trace: Trace) -> str | None:
        if self.environment is None:
            return how_to_add(self.engine, self._tag)
        has_fixed_ids = self.reads_fixed_ids
        if trace.tokens is None:
            return read_with(builtin_format("none"), trace).error
        ids = [*(trace.output_ids or ()), *(trace.prompt_ids or ()), *trace.tokenizer.added_tokens.values()]
        if not 0 <= min(ids, default=0) <= max(ids, default=0) < limits.ENGINE_VOCABULARY:
            return f"An engine's lane takes token IDs from 0 to {limits.ENGINE_VOCABULARY - 1:,}."
        if has_invented_ids(trace) and has_fixed_ids:
            return f"{self.name} reads its model's own token IDs, and this trace has only text. Name the tokenizer."
        return None

    @property
    def notes(self) -> list[str]:
        notes = [self.tokenizer.note] if self.tokenizer.note else []
        if self.trace.prompt.text is None:
            notes.append("The prompt is unknown, so the engine was given an empty one.")
        if self.parses_calls and not schemas_of(self.trace.request.tools):
            notes.append("The request's tools are unknown, so the engine was given ones derived from the calls.")
        return notes

    @property
    def version(self) -> str | None:
        """The engine's title and version, as its worker reports them, since they can change after registration."""
        if self.environment is None:
            return None
        return replace(self.environment, **worker_of(self.environment).greeting).title


def _spelled_as_in(names: list[str], parser: str) -> str | None:
    return next((name for name in names if normalise(name) == normalise(parser)), None)


def _registered_name(environment: Environment, parser: str) -> str:
    names = environment.names
    if environment.own:  # a patch may have added a parser
        try:
            names = worker_of(environment).start()["names"]
        except WorkerError:
            return parser
    if found := _spelled_as_in(names, parser):
        return found
    aliases = getattr(builtin_format(parser), environment.engine, ()) if is_builtin(parser) else ()
    near = [*aliases[:1], *difflib.get_close_matches(parser[:64].lower(), names, n=3, cutoff=0.5)]
    advice = _advice([lane_name(environment, name) for name in near if name in names])
    raise InputError(f"{environment.title} has no parser {parser!r:.80}. {advice}")


def tool_parser_names(environment: Environment) -> list[str]:
    """The environment's tool parsers.

    The worker is asked if the environment is the user's, or its record lists none.
    """
    if environment.tool_names and not environment.own:
        return environment.tool_names
    try:
        return list(worker_of(environment).start()["tool_names"])
    except WorkerError:
        return []


def _registered_tool_name(environment: Environment, parser: str, tool_parser: str) -> str:
    names = tool_parser_names(environment)
    # If no names are known, accept any: running it will report the cause.
    if found := _spelled_as_in(names, tool_parser) or (not names and tool_parser):
        return found
    syntaxes = filter(None, (syntax_read_by(engine, tool_parser) for engine in INSTALLABLE))
    near = [name for syntax in syntaxes for name in syntax.tool_parsers(environment.engine)[:1]]
    near += difflib.get_close_matches(tool_parser[:64].lower(), names, n=3, cutoff=0.5)
    advice = _advice([lane_name(environment, f"{parser}+{name}") for name in near if name in names])
    raise InputError(f"{environment.title} has no tool parser {tool_parser!r:.80}. {advice}")


def _advice(lanes: list[str]) -> str:
    options = " or ".join(dict.fromkeys(lanes))
    return f"Did you mean {options}?" if options else "`reasoning-playground engines list` shows its names."


def reload_engines() -> None:
    """Stop every worker. The next lane starts a new one, which reads the engine's code and the tokenizer again."""
    stop_workers()
    folder_of.cache_clear()
