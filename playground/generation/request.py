"""What a user asks of a model, and the result. The flags, the page's forms and the route all fill in one type.

    flags, form, route ──► GenerateRequest ──► Job ──► a runtime, local or served

The flags of `generate` are made from its fields. Where it runs (a URL, a key, trust in a model's own code) is left
out on purpose, since a visitor of a public page can set any field.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from pydantic import Field

from playground.errors import InputError
from playground.generation.editing import EditJob, chosen_step
from playground.generation.job import Job, branch_job, model_for, next_turn_job, precision_for, recorded_settings
from playground.generation.settings import Settings, validated
from playground.generation.turns import Message
from playground.models.catalogue import DEFAULT_MODEL, Precision
from playground.parsing.lane import Lane
from playground.trace import Trace

_FOR_THE_TEMPLATE = ("system", "messages", "tools")
_FOR_A_BRANCH = ("branch_at", "branch_step", "branch_id", "branch_text")


class GenerateRequest(Settings):
    """The settings, with the model and the prompt. Some fields apply only to a parent: a trace to go on from."""

    model: str | None = Field(
        default=None,
        description=f"A Hub ID, folder, GGUF file or Ollama name; by default, {DEFAULT_MODEL}. "
        "With --url, the name it is served by.",
    )
    precision: Precision = Field(default="auto", description="By default, a trace's own, or else the best that fits.")
    samples: int = Field(default=1, description="Run it this many times at once, each with a seed.")

    message: str | None = None
    system: str = Field(default="", description="The system prompt.")
    messages: list[Message] = Field(default=[], description="Earlier turns, as a JSON list.")
    tools: list[dict[str, Any]] | None = Field(default=None, description="Tool definitions, as a JSON list.")
    prefill: str = Field(default="", description="The start of the assistant's turn.")
    raw: bool = Field(default=False, description="The message is the whole prompt: use no template.")

    tool_results: list[str] | None = Field(default=None, description="One for each of its tool calls.")
    branch_at: int | None = Field(default=None, description="The index of the token to replace.")
    branch_step: int | None = Field(default=None, description="The step of the reasoning to replace, from 1.")
    branch_id: int | None = Field(default=None, description="The ID to write there.")
    branch_text: str | None = Field(default=None, description="The text to write there. An empty one deletes the step.")

    def turns(self) -> list[Message]:
        """The conversation, for a request with no parent."""
        turns = list(self.messages)
        if self.system:
            turns.insert(0, {"role": "system", "content": self.system})
        if self.message:
            turns.append({"role": "user", "content": self.message})
        return turns

    def settings(self, parent: Trace | None = None) -> Settings:
        """The settings given in this request, with the rest taken from the parent if there is one."""
        inherited = recorded_settings(parent) if parent else Settings()
        parents_model = parent.provenance.model if parent else None
        if self.model and parents_model and self.model != parents_model:
            inherited = inherited.updated(parser=None)  # the other model may write another format
        given = self.model_fields_set & Settings.model_fields.keys()
        return inherited.updated(**self.model_dump(include=given))

    def to_job(self, parent: Trace | None = None, served_model: str | None = None) -> Job:
        """A fresh start, the parent's next turn, or a branch. `served_model` is the model that a server will run."""
        model = served_model or self.model
        settings = self.settings(parent)
        if parent is None:
            job = Job(
                model=DEFAULT_MODEL if model is None else model,
                precision=self.precision,
                messages=[] if self.raw else self.turns(),
                tools=self.tools or None,
                prefill=self.prefill,
                raw_prompt=self.message if self.raw else None,
                settings=settings,
            )
        elif self._is_reply(parent):
            job = next_turn_job(
                parent, self.message, self.tool_results, model=model, precision=self.precision, settings=settings
            )
        elif self.branch_step is not None or parent.tokens is None or not parent.prompt.text:
            job = self._edit_job(parent, model_for(parent, model), settings)
        else:
            job = branch_job(
                parent,
                len(parent.tokens or ()) if self.branch_at is None else self.branch_at,
                token_id=self.branch_id,
                text=self.branch_text,
                model=model,
                precision=self.precision,
                settings=settings,
            )
        return replace(job, samples=self.samples)

    def refuse_unused(self, parent: Trace | None = None, spell: Callable[[str], str] = str) -> None:
        """Raise if `to_job` would ignore something that was given. `spell` gives a name as this user types it.

        The page does not call this, since its boxes keep their contents from one kind of run to the next.
        """

        def refuse(names: tuple[str, ...], why: str) -> None:
            for name in names:
                if name in self.model_fields_set:
                    raise InputError(f"{spell(name)} {why}.")

        if self.enforce_from_start and self.settings(parent).json_schema is None:
            refuse(("enforce_from_start",), f"needs {spell('json_schema')}")
        if parent is None:
            refuse((*_FOR_A_BRANCH, "tool_results"), f"needs {spell('parent')}, to name a saved trace")
            if self.raw:
                refuse(_FOR_THE_TEMPLATE, f"needs the chat template, which {spell('raw')} leaves out")
            return
        refuse((*_FOR_THE_TEMPLATE, "prefill", "raw"), "cannot change a saved trace's prompt")
        if self.branch_step is not None:
            refuse(("branch_at", "branch_id"), f"names a token, and {spell('branch_step')} a step: give only one")
        if self._is_reply(parent):
            refuse(_FOR_A_BRANCH, "makes a branch, and a message or a tool result the next turn: give only one")

    def _is_reply(self, parent: Trace) -> bool:
        """Whether the request is the parent's next turn, and not a branch.

        When branching from a trace with no prompt, `message` is not a reply, but the question that the trace answers.
        """
        is_branch = self.branch_at is not None or self.branch_step is not None
        is_question = is_branch and not (parent.prompt.text or parent.request.messages)
        return self.tool_results is not None or (self.message is not None and not is_question)

    def _edit_job(self, parent: Trace, model: str, settings: Settings) -> EditJob:
        if not (parent.prompt.text or parent.request.messages or self.message):
            raise InputError("This trace has no prompt. Name where to branch, and give its question as the message.")
        if self.branch_id is not None and self.branch_text:
            raise InputError("A branch begins with a token ID or with text, not both.")
        if self.branch_step is not None:
            chosen_step(parent, settings.parser, self.branch_step)  # refuses a step that is not there
        return EditJob(
            model=model,
            precision=precision_for(model, self.precision, parent),
            messages=parent.request.messages,
            tools=parent.request.tools,
            prefill=parent.request.prefill,
            settings=settings,
            formats=parent.provenance.formats,
            parent=parent,
            forced=(self.branch_text or "") if self.branch_id is None else self.branch_id,
            step=self.branch_step,
            new_text=None if self.branch_step is None else self.branch_text,
            token=self.branch_at,
            question=self.message,
        )


def make_request(**values: Any) -> GenerateRequest:
    return validated(GenerateRequest, values)


def result_of(trace: Trace, lane: Lane, tokens: bool = False) -> dict[str, Any]:
    """A finished run as plain data, for `generate --json` and the /generate route."""
    result = asdict(lane.split) | {
        "prompt_ids": trace.prompt_ids,
        "output_ids": trace.output_ids,
        "finish_reason": trace.ending.finish_reason,
        "stop_reason": trace.ending.stop_reason,
        "grammar_start": trace.output.grammar_start,
        "retokenised": trace.output.retokenised,
    }
    if tokens:
        result["tokens"] = [asdict(token) for token in trace.tokens or ()]
    return result
