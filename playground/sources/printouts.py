"""What a script printed: a raw output among its banner, labels and timings, or only a summary of a reply."""

import re

from playground.parsing.registry import turns
from playground.sources.failures.voices import explains
from playground.sources.paste.scan import Found
from playground.sources.suggest import first_call_opener, markers_in_use

INTRODUCES = r"output|response|result|repl(?:y|ies)|returns?|actual|\bg[eo]t\b|prompt|ids|tokens|输出|返回"
# Matches a line that stands for a field with no value: a language's null, or someone's word for it in brackets.
NO_VALUE = re.compile(
    r"(?:None|null|undefined|[<(\[](?i:empty(?: string)?|blank|none|null|nothing|absent|missing|unset|undefined|n/a"
    r"|no (?:such )?(?:field|key|value)|(?:not|never) (?:present|sent|set|returned))[>)\]])"
    r"[, ]*(?: (?:#|//|<-|←).*)?$",
    re.MULTILINE,
)

_PREAMBLE_CHARACTERS = 1_000
_LABEL = re.compile(
    rf"^[#* ]{{0,9}}(?:\w{{1,20}} ){{0,3}}(?:{INTRODUCES}|generated text)\**[:：]\**\s+(?=[<\[])",
    re.IGNORECASE | re.MULTILINE,
)
_ENDS_A_SENTENCE = re.compile(r"[^.\d][.!?。]\s")
_START_OF_TEXT = re.compile(r"<(?:bos|s|[|｜]begin[_▁]of[_▁]\w{1,10}[|｜])>")
# What mlx-lm and transformers print above an output, and what mlx-lm and llama.cpp print below it.
_BANNER = re.compile(r"^(?:={10}|Setting `pad_token_id` to .*)\n", re.MULTILINE)
_TIMINGS = re.compile(r"\n={10}\nPrompt: \d|\s?\[end of text\]\s*(?:\Z|\w+_perf|llama_print)|\n(?:llama|common)_perf_")
_AT_THE_LIMIT = re.compile(r"""\b(?:finish|done|stop)(?:_?reason)?["']? ?[:=] ?["']?(?:length|max_tokens)\b""", re.I)
_TEXT_OR_DATA = re.compile(r"(?:\b[A-Za-z]+ ){5}|```|[<{]")
# The words by which a script tells its requests apart in a label, as in "turn 2" or "(streamed)".
_WHICH = r"(?:(?:[A-Za-z]{1,12} ){0,3}#?\d{1,3}|\([\w ]{1,30}\))"
_WORDY_LABEL = re.compile(
    rf"^(?P<before>{_WHICH} )?(?P<name>reasoning_content|content|tool_calls|finish_reason)(?P<after> {_WHICH})?:",
    re.MULTILINE,
)


def with_plain_labels(text: str) -> str:
    """Drops the extra words from labels. Only words that `reasoning_content` has too are surely a script's."""
    if "reasoning_content" not in text:
        return text
    of_the_script = {
        _extra_words(label) for label in _WORDY_LABEL.finditer(text) if label["name"] == "reasoning_content"
    }
    return _WORDY_LABEL.sub(
        lambda label: f"{label['name']}:" if _extra_words(label) in of_the_script else label[0], text
    )


def _extra_words(label: re.Match[str]) -> tuple[str | None, str | None]:
    return label["before"], label["after"]


def summary_of_a_cut(text: str) -> list[Found]:
    """The ending of a reply, where lines of names and values say that it hit the token limit, and show no text."""
    if len(text) > _PREAMBLE_CHARACTERS or not _AT_THE_LIMIT.search(text) or _TEXT_OR_DATA.search(text):
        return []
    is_summary = all(":" in line or "=" in line for line in text.splitlines() if line.strip())
    return [Found(1, {"finish_reason": "length"})] if is_summary else []


def inside_frame(text: str) -> str:
    """A rule of equals signs may also underline a heading, so it counts only at the top or with the timings below."""
    timings = _TIMINGS.search(text)
    body = text[: timings.start()] if timings else text
    banner = _BANNER.search(body, 0, _PREAMBLE_CHARACTERS)
    if banner and (timings or not body[: banner.start()].strip()):
        body = body[banner.end() :]
    return body if body.strip() and (timings or "<" in body) else text


def below_label(text: str) -> str:
    """From where a label introduces an output or a prompt. Lines above it must be no model's words."""
    label = _LABEL.search(text, 0, _PREAMBLE_CHARACTERS)
    if label is None:
        return text
    above = text[: label.start()]
    if "<" in above or "```" in above or _ENDS_A_SENTENCE.search(above) or explains(above):
        return text
    rest = text[label.end() :]
    is_prompt = _START_OF_TEXT.match(rest) or rest.startswith(tuple(turns().other_openers))
    return rest if is_prompt or markers_in_use().match(rest) or first_call_opener(rest) else text
