"""How advice names our own controls: a flag in the terminal, and a field on the page."""

from typing import NamedTuple


class Controls(NamedTuple):
    tokenizer: str
    prompt: str
    thinking_off: str
    model_check: str
    comparison: str  # of the lanes {flags} or {names}
    own_format: str


COMMANDS = Controls(
    tokenizer="name the model, as with `--tokenizer`",
    prompt="supply the rendered prompt, as with `--prompt`",
    thinking_off="say `--thinking off`",
    model_check="`reasoning-playground check MODEL`",
    comparison="run `compare` with {flags}",
    own_format="write a format with these tags and pass it as `--parser`",
)
PAGE = Controls(
    tokenizer="choose the model under “Prompt, model and engine”",
    prompt="fill in “Rendered prompt” under “Prompt, model and engine”",
    thinking_off="set “Thinking” there to off",
    model_check="the “Check a model” tab",
    comparison="choose {names} in “Add a parser”",
    own_format="give these tags to “Your own format”",
)
