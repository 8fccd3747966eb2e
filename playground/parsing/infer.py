"""The parser that fits a model."""

from collections.abc import Collection, Sequence

from playground.parsing.format import Format
from playground.parsing.registry import sound_formats


def infer_parser(architectures: Sequence[str] = (), added_tokens: Collection[str] = (), template: str = "") -> str:
    """From the model's architecture, vocabulary and chat template; `none` where they show no reasoning format."""
    formats = sound_formats()
    vocabulary = "\n".join(added_tokens)
    chat = template or vocabulary
    signed = [format for format in formats if format.signs and all(sign in chat for sign in format.signs)]

    # A distil keeps its base model's architecture and takes its teacher's template, so the template comes first.
    if taught := [format for format in signed if _shows(format, chat)]:
        return max(taught, key=lambda format: len("".join(format.signs))).name
    # A family's models that never think share its architecture, but not its markers.
    for format in formats:
        built_so = any(name.startswith(format.architectures) for name in architectures)
        if built_so and (not template or format in signed or _shows(format, template + vocabulary)):
            return format.name
    return next((format.name for text in (template, vocabulary) for format in formats if _shows(format, text)), "none")


def _shows(format: Format, text: str) -> bool:
    if messages := format.messages:
        needed = ([opener] for opener in messages.header_openers)
        return all(any(marker in text for marker in group) for group in (*needed, messages.body_closers))
    return any(marker in text or (format.suffixed and f"{marker[:-1]}:" in text) for marker in format.reasoning_markers)
