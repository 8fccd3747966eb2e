"""Reads a message that was printed a field at a time, each after a label such as `content:` or below its `print`."""

import re
import textwrap

from playground.sources.paste.literals import read_string
from playground.sources.paste.scan import Found, Scan
from playground.sources.paste.syntax import STRING, TERMINAL_COLOUR
from playground.sources.printouts import NO_VALUE, with_plain_labels
from playground.sources.protocols.update import Excerpt
from playground.sources.suggest import markers_in_use, shows_models_syntax

_NAMES = r"(?:reasoning|thinking)(?:[ _]content)?|content|text|response|tool[ _]calls|(?:finish|done)[ _]reason|role"
_OWNER = r"(?:response|message|assistant|final|full|raw|model|LLM|AI) "
_PROMPT = r"(?:>>> |In \[\d+\]: |\(Pdb\) )"
_LOGGED = r"[^\n'\"{<]{0,60}?\d\d:\d\d:\d\d"
_LABEL = re.compile(
    rf"""^[ \t]*(?:(?P<prompt>{_PROMPT})?(?:print\()?[\w.\[\]'"]{{1,80}}[.'"](?P<printed>{_NAMES})['"\]]{{0,2}}\)?"""
    r"[ \t]*$\n?(?:Out\[\d+\]: ?|(?:# )?Output:\s|# )?"
    rf"|[=*#-]+ ?(?P<heading>{_NAMES}|AI message):? ?[=*#-]+[ \t]*$\n?"
    rf"""|(?:(?P<logged>{_LOGGED}[^\n'"{{<]{{0,100}}?[ .])|[\w.\[\]]{{0,60}}\.|\[\w{{1,9}}\] |[#*-] |{_OWNER})??"""
    rf"(?P<bold>\*\*)?(?P<name>{_NAMES}|\w{{1,20}}_tokens)(?(bold)(?::\*\*|\*\*:)| {{0,20}}[:=：]) ?"
    rf"|(?P<statement>{_PROMPT}|{_LOGGED}[\d.,]* \W{{0,2}}(?:INFO|DEBUG|WARN)).*)",
    re.IGNORECASE | re.MULTILINE,
)
# Matches `Answer:` and the like after `reasoning: None`. No model writes that, so the label stands for `content`.
_AFTER_NO_REASONING = re.compile(
    r"\A(\s*(?:reasoning|thinking): ?(?:None|null)\s+)(?:answer|response|output)(?=:)", re.I
)
_SYNONYMS = {"thinking_content": "reasoning_content", "done_reason": "finish_reason", "ai_message": "content"}
_QUOTED = re.compile(rf"(?P<literal>{STRING}),?(?:[ \t]+(?:#|//|<-|←).*)?")  # someone's comment may follow it
_FINISH_REASON = re.compile(r"""\b(?:finish|done)[ _]reason["']? ?[:=] ?["']?(?!None|null)(\w+)""", re.IGNORECASE)


def labelled_records(text: str) -> list[Found]:
    """Returns the messages in labelled text, or [] unless the labels are an API's and not a model's own `Answer:`.

    Labels that come round again are the deltas of a stream.
    """
    text = _AFTER_NO_REASONING.sub(r"\1content", with_plain_labels(TERMINAL_COLOUR.sub("", text)))
    labels = list(_LABEL.finditer(text))
    ends = [*(label.start() for label in labels[1:]), len(text)]
    fields = [(label, text[label.end() : end]) for label, end in zip(labels, ends, strict=False)]
    fields = [(label, printed) for label, printed in fields if not label["statement"]]
    names = [_field(label) for label, _ in fields]
    if {"finish_reason", "reasoning_content"} & {*names} or any(label["heading"] == "Text" for label in labels):
        names = ["content" if name in ("text", "response") and "content" not in names else name for name in names]
    if not fields or not _are_an_apis(names, *fields[0]):
        return []
    is_stream = len(names) > 2 * len({*names}) or all("delta." in label[0] for label, _ in fields)
    messages = [Excerpt()]
    for name, (_, printed) in zip(names, fields, strict=True):
        if name in messages[-1]:
            messages.append(Excerpt())
        messages[-1][name] = _value(name, printed, is_stream)
    if is_stream:
        return [Found(1, {"delta": each, "finish_reason": each.get("finish_reason")}) for each in messages]
    return [Found(1, Excerpt(each, role="assistant")) for each in messages]


def finish_reason_in(lines: list[str]) -> str | None:
    """Returns the finish reason that the lines mention, or None if they mention none or several."""
    reasons = {reason.lower() for line in lines for reason in _FINISH_REASON.findall(line)}
    return reasons.pop() if len(reasons) == 1 else None


def _field(label: re.Match[str]) -> str:
    name = (label["printed"] or label["heading"] or label["name"]).lower().replace(" ", "_")
    return _SYNONYMS.get(name, name)


def _are_an_apis(names: list[str], first: re.Match[str], printed: str) -> bool:
    """Whether the labels name an API's fields. Ordinary words count only at the paste's start, or in a log line."""
    above = first.string[: first.start()]
    if "<" in above:
        return False
    if first["printed"]:  # a model may write `print` lines too, but with no output below them
        is_shown = first["prompt"] or shows_models_syntax(printed) or printed.startswith("None")
        return bool(is_shown) and "```" not in above and not {"text", "response"} & {*names}
    if "reasoning_content" in names or {"content", "finish_reason"} <= {*names}:
        return True
    has_more = {*names} - {"content", "role", "text", "response"}
    if "content" not in names or not (
        has_more or markers_in_use().search(first.string) or shows_models_syntax(printed)
    ):
        return False
    return bool(first["logged"]) or not above.strip()


def _value(name: str, printed: str, is_stream: bool) -> object:
    bare = textwrap.dedent(printed[2:]).strip() if printed.startswith("|\n") else printed.strip()  # YAML's block
    if NO_VALUE.match(bare):
        return None
    if name == "tool_calls":
        return [found.value for found in Scan(bare) if isinstance(found.value, dict)]
    if name == "finish_reason":
        return bare.partition("\n")[0].strip("'\", ")
    if quoted := _QUOTED.fullmatch(bare):
        return read_string(quoted["literal"])
    return printed.removesuffix("\n") if is_stream else bare
