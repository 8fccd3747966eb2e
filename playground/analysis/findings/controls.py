"""How advice names our own controls: a flag in the terminal, and a field on the page."""

from typing import NamedTuple


class Controls(NamedTuple):
    tokenizer: str
    prompt: str
    thinking_off: str
    model_check: str
    comparison: str  # how to compare parsers; `{flags}` or `{names}` is filled in with them
    own_format: str
    # The rest are settings of a run that we generated, locally or as a job on a server.
    higher_limit: str
    budget: str
    stop_in_answer: str
    sampling: str
    schema_after_reasoning: str
    run_without_thinking: str


COMMANDS = Controls(
    tokenizer="name the model, as with `--tokenizer`",
    prompt="supply the rendered prompt, as with `--prompt`",
    thinking_off="say `--thinking off`",
    model_check="`reasoning-playground check MODEL`",
    comparison="run `compare` with {flags}",
    own_format="write a format with these tags and pass it as `--parser`",
    higher_limit="raise `--max-new-tokens`",
    budget="set `--thinking-budget`",
    stop_in_answer="say `--stop-scope answer`",
    sampling="set `--temperature`, `--top-p`, `--top-k` and `--presence-penalty` as the model's card says",
    schema_after_reasoning="leave out `--enforce-from-start`",
    run_without_thinking="say `--thinking off`",
)
PAGE = Controls(
    tokenizer="choose the model under “Prompt, model and engine”",
    prompt="fill in “Rendered prompt” under “Prompt, model and engine”",
    thinking_off="set “Thinking” there to off",
    model_check="the “Check a model” tab",
    comparison="choose {names} in “Add a parser”",
    own_format="give these tags to “Your own format”",
    higher_limit="raise “Token limit” under “Settings”",
    budget="set “Thinking budget” under “Settings”",
    stop_in_answer="set “Stops apply” under “Settings” to “in the answer only”",
    sampling="set “Temperature”, “Top-p”, “Top-k” and “Presence penalty” under “Settings” as the model's card says",
    schema_after_reasoning="untick the box under “Structured output”",
    run_without_thinking="untick “Thinking”",
)
