"""The format that fits a template: a built-in one that reads back what it writes, or else one derived from it."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PureWindowsPath

from playground.errors import InputError
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.format import Format
from playground.parsing.infer import infer_parser
from playground.parsing.registry import ENGINE_FIELDS, builtin_format, sound_formats
from playground.parsing.start import start_of
from playground.parsing.states import OPEN
from playground.templates.derive import DERIVED, derive_format, find_block, find_ending
from playground.templates.round_trip import WrittenTurn, syntax_written, written_turns
from playground.templates.sandbox import JinjaTemplate
from playground.templates.study import Study, study_of
from playground.trace import Prompt, Trace

_NAME_CHARACTERS = 48
_COMMON_NAMES = ("", "chat_template", "tokenizer_config", "template", "your-template", "the-input")


@dataclass(frozen=True)
class Fit:
    format: Format  # what reads its model's output
    family: Format  # the built-in format whose engine parsers read its reasoning; `none` where there is none
    syntax: CallSyntax | None
    never_thinks: bool = False  # the template can write a thought only because a thinking sibling shares it

    @property
    def is_derived(self) -> bool:
        return self.format != self.family


def fit_format(study: Study, guess: str) -> Fit:
    """Returns the format that reads back what the template writes. The built-in format `guess` is tried first."""
    guessed = builtin_format(guess)
    # The second call has quotes in its arguments. A template that garbles those is still of its family.
    written = [turn for turn in written_turns(study) if len(turn.calls) < 2]
    block = find_block(study)
    if block is None:
        return Fit(guessed, guessed, syntax_written(written, guessed))
    if guess == "none" and infer_parser(template=study.template.text) != "none":
        # only the model's name shows this
        return Fit(guessed, guessed, syntax_written(written, guessed), never_thinks=True)

    # A format that always thinks reads a plain answer as a thought, so markers alone are no reason to take it.
    has_thought = any(turn.reasoning for turn in written)
    others = [format for format in sound_formats() if has_thought or not format.always_thinks]
    for family in (guessed, *others):
        if not any(end in block.closer for end in _closers(family)):
            continue
        syntax = syntax_written(written, family)
        judged = [turn for turn in written if syntax or not turn.calls]
        if _reads_back(family, judged) and (syntax or not _adds_calls(study, family, written)):
            return Fit(family, family, syntax)
        completed = _completed(study, family, syntax)
        if _reads_back(completed, judged):
            return Fit(_as_derived(completed, study), family, syntax)

    none = builtin_format("none")
    syntax = syntax_written(written, none)
    derived = derive_format(study, syntax)
    if derived and _reads_back(derived, [turn for turn in written if not turn.calls]):
        return Fit(_as_derived(derived, study), none, syntax)
    return Fit(guessed, guessed, syntax_written(written, guessed))


def _closers(format: Format) -> tuple[str, ...]:
    if format.messages:
        return format.messages.body_closers
    return tuple(closer.removesuffix(">") for closer in format.closers) if format.suffixed else format.closers


def _reads_back(format: Format, written: list[WrittenTurn]) -> bool:
    return not any(turn.lost_by(format) for turn in written)


def _adds_calls(study: Study, family: Format, written: list[WrittenTurn]) -> bool:
    """Whether the template's own call markers read back a call that the family's markers do not."""
    calls = [turn for turn in written if turn.calls][:1]
    return not _reads_back(family, calls) and _reads_back(_completed(study, family, None), calls)


def _completed(study: Study, family: Format, syntax: CallSyntax | None) -> Format:
    """A family's reasoning markers, with the template's own markers of calls and its end of turn."""
    derived = derive_format(study, syntax)
    if derived is None or family.messages:
        return family
    own = {*family.reasoning_markers, *family.wrappers, *family.answer_openers, *family.end_of_turn}
    own |= {tool.opener for tool in family.tools}
    tools = [tool for tool in derived.tools if tool.opener not in own]
    ends = [end for end in derived.end_of_turn if end not in own]
    return family.model_copy(update={"tools": (*family.tools, *tools), "end_of_turn": (*family.end_of_turn, *ends)})


def _as_derived(format: Format, study: Study) -> Format:
    """Returns the format with a name that says which template it was derived from."""
    source = PureWindowsPath(study.template.name).name
    short = re.sub(r"[^\w.]+", "-", re.sub(r"\.(jinja2?|j2|gguf|json)$", "", source))[:_NAME_CHARACTERS].strip("-.")
    if short in _COMMON_NAMES:  # two of them may be lanes side by side
        short = f"template-{hashlib.sha256(ascii(study.template.text).encode()).hexdigest()[:4]}"
    own = {
        "name": f"{DERIVED}-from-{short}",
        "description": "Derived from the chat template.",
        "switch": study.switch,
        **dict.fromkeys(ENGINE_FIELDS, ()),
    }
    return format.model_copy(update=own)


@lru_cache(maxsize=16)
def format_written_by(template: JinjaTemplate) -> Format:
    """Returns a format for a template's output that comes with no prompt. It starts as that template's prompts do."""
    study = study_of(template)
    if not study.takes_a_question:
        cause = study.render(study.plain.question()) or "it writes nothing"
        raise InputError(f"No format can be derived from {template.name}, which fails on a question: {cause}.")
    fit = fit_format(study, infer_parser(template=template.text))
    format = fit.syntax.added_to(fit.format) if fit.syntax else fit.format
    if format.messages:  # a message format needs nothing added, and its name selects its call syntax
        return fit.format
    derived = derive_format(study, fit.syntax)
    if derived:
        if format.suffixed or not format.closers:  # text alone does not show how a vocabulary spells its markers
            return _as_derived(derived, study)
        start = {"start": derived.start, "always_thinks": derived.always_thinks}
        format = _completed(study, format, fit.syntax).model_copy(update=start)
    elif format.reasoning_markers:
        prompt = Prompt(study.text(study.plain.question()))
        is_open = start_of(format, Trace(prompt=prompt)).state == OPEN
        format = format.model_copy(update={"start": "open" if is_open else "silent"})
    else:
        end = find_ending(study).end_of_turn
        format = format.model_copy(update={"end_of_turn": (end,) if end else ()})
    return _as_derived(format, study)
