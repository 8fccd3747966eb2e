"""The parser that fits a model."""

import re
from collections.abc import Collection, Sequence
from pathlib import PureWindowsPath

from playground.parsing.format import Format
from playground.parsing.registry import sound_formats


def infer_parser(
    architectures: Sequence[str] = (), added_tokens: Collection[str] = (), template: str = "", model: str = ""
) -> str:
    """The name of the format that fits a model's architecture, vocabulary, chat template and name, or `none`."""
    format = _fitting(architectures, "\n".join(added_tokens), template)
    # A model that never thinks may have its family's markers in its vocabulary. A parser that starts inside reasoning
    # would take every answer of it for a thought.
    if format is None or (template and format.start == "open" and _never_thinks(format, template, model)):
        return "none"
    return format.name


def _never_thinks(format: Format, template: str, model: str) -> bool:
    """Whether the model seems to be a non-thinking member of its family.

    Either its template never says "think", or it is an Instruct model whose template lacks the family's thinking switch
    and does not open the block.
    """
    words = re.findall("[a-z]+", PureWindowsPath(model).name.lower())
    is_instruct = "instruct" in words and not {"think", "thinking", "reasoning"} & {*words}
    has_no_switch = format.switch is not None and not any(keyword in template for keyword in format.switch.keywords)
    opens_the_block = any(opener in template.rpartition("add_generation_prompt")[2] for opener in format.openers)
    return "think" not in template.lower() or (is_instruct and has_no_switch and not opens_the_block)


def _fitting(architectures: Sequence[str], vocabulary: str, template: str) -> Format | None:
    formats = sound_formats()
    chat = template or vocabulary
    signed = [format for format in formats if format.signs and all(sign in chat for sign in format.signs)]
    built = [format for format in formats if any(name.startswith(format.architectures) for name in architectures)]

    # A distil keeps its base model's architecture and takes its teacher's template, so the template comes first.
    if taught := [format for format in signed if _shows(format, chat)]:
        best = max(taught, key=lambda format: len("".join(format.signs)))
        # The template picks the family. Within the family, prefer the format that fits the architecture.
        return next((format for format in built if {*format.signs} & {*best.signs}), best)
    # Non-thinking models share their family's architecture, so a model with a template must show its signs or markers
    # too.
    for format in built:
        if not template or format in signed or _shows(format, template + vocabulary):
            return format
    return next((format for text in (template, vocabulary) for format in formats if _shows(format, text)), None)


def _shows(format: Format, text: str) -> bool:
    if messages := format.messages:
        needed = ([opener] for opener in messages.header_openers)
        return all(any(marker in text for marker in group) for group in (*needed, messages.body_closers))
    return any(marker in text or (format.suffixed and f"{marker[:-1]}:" in text) for marker in format.reasoning_markers)
