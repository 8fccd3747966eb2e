"""The outputs that the conformance table runs: shipped ones with real token IDs, and seeded variations."""

import json
import random
from functools import cache
from pathlib import Path

from playground.analysis.findings.marker_search import wrappers_of
from playground.engines.drivers.common import stand_in_backend
from playground.engines.tokenizer import with_tokens
from playground.parsing.calls.syntax import CallSyntax
from playground.parsing.calls.write import Call, write_calls
from playground.parsing.format import Format
from playground.parsing.lane import Boundary
from playground.parsing.reader import read_with
from playground.sources.attach import attach
from playground.trace import Output, Prompt, Provenance, RecordedRequest, Token, Trace
from playground.vocabulary import Vocabulary

SHIPPED = Path(__file__).parent / "data" / "conformance.json"
_REASONING = "Twelve eggs in a dozen, so three dozen make 36."
_ANSWER = "There are 36 eggs."
_TIDE: Call = "get_tide", {"port": "Oban", "days": 2}
_NESTED: Call = "book", {"note": 'Café "海"\nSecond line', "party": {"names": ["Ada", "Bo"], "pets": False}, "fee": 2.5}


@cache
def shipped_cases() -> dict[str, list[Trace]]:
    """The shipped test cases, by format name.

    The data file includes the vocabulary pieces that the cases use, so no tokenizer is downloaded.
    """
    families: dict[str, list[Trace]] = {}
    for name, family in json.loads(SHIPPED.read_bytes()).items():
        vocabulary = Vocabulary(stand_in_backend(family["vocabulary"]), None, family["end_of_turn"])
        for title, (prompt, output) in family["cases"].items():
            trace = Trace(
                provenance=Provenance(origin="constructed", title=title, parser=name),
                output=Output(undecoded_ids=output),
            )
            attach(trace, prompt, vocabulary)
            families.setdefault(name, []).append(trace)
    return families


def cases_for(format: Format, variations: int, seed: int) -> list[Trace]:
    cases = shipped_cases().get(format.name) or [_plain_case(format)]
    choices = random.Random(seed)
    return [*cases, *(_vary(cases[0], format, number, choices) for number in range(variations))]


def call_cases(format: Format, syntax: CallSyntax, real_ids: bool) -> list[Trace]:
    """Test cases with well-formed tool calls in one syntax.

    With `real_ids`, they are the format's shipped cases that hold a call, which have real token IDs.
    """
    if real_ids:
        return [case for case in shipped_cases()[format.name] if read_with(format, case).split.calls]
    quoted = ("save", {"text": f"End it with {syntax.closer or syntax.opener} as usual."})
    cases: dict[str, tuple[str, list[Call]]] = {
        "one call": ("", [_TIDE]),
        "text before a call": ("Let me look that up.", [_TIDE]),
        "two calls": ("", [_TIDE, ("get_tide", {"port": "Brest", "days": 1})]),
        "no arguments": ("", [("get_time", {})]),
        "nested arguments": ("", [_NESTED]),
        "quoted marker": ("", [quoted]),
    }
    prompt, opening = _opening(format)
    return [
        _case(format, title, prompt, opening + _up_to_calls(format) + text + write_calls(syntax, calls))
        for title, (text, calls) in cases.items()
        if (syntax.parallel or len(calls) == 1) and not (text and (format.messages or wrappers_of(format)))
    ]


def _up_to_calls(format: Format) -> str:
    """The output before a tool call: a thought and the text that ends it, without any answer wrapper."""
    if format.messages:
        return _REASONING + format.messages.body_closers[0]
    if not format.closers:
        return ""
    way_out = format.exit_text or ""
    return _REASONING + next((way_out.partition(w)[0] for w in wrappers_of(format) if w in way_out), way_out)


def _case(format: Format, title: str, prompt: str, text: str) -> Trace:
    thinking = True if format.switch else None
    return with_tokens(
        Trace(
            provenance=Provenance(origin="constructed", title=title),
            prompt=Prompt(text=prompt),
            request=RecordedRequest(thinking=thinking),
            output=Output(untokenised_text=text),
        )
    )


def _opening(format: Format) -> tuple[str, str]:
    """The end of the prompt, and what the model writes before its thought."""
    if format.messages:
        header = format.messages.header_openers[0]
        prompt = f"{header}assistant" if format.messages.recipient_prefix else header
        opening = format.messages.reasoning_header
    else:
        opener = "".join(f"{marker}\n" for marker in format.openers[:1])
        prefilled = format.start == "open" or (format.switch and "<think>" in format.openers)
        prompt, opening = (opener, "") if prefilled else ("", opener)
    return prompt, opening


def _plain_case(format: Format) -> Trace:
    """One healthy output, written from the format's own markers."""
    prompt, opening = _opening(format)
    way_out = format.exit_text or ""
    answer_opener = format.answer_openers[-1] if format.answer_openers else ""
    if answer_opener not in way_out:
        way_out += answer_opener
    text = f"{opening}{_REASONING}{way_out}{_ANSWER}{format.wrappers[-1] if answer_opener else ''}"
    return _case(format, "plain", prompt, text)


def _vary(case: Trace, format: Format, number: int, choices: random.Random) -> Trace:
    """A damaged copy of `case`.

    `number` picks the damage in rotation: cut off, a doubled marker, a stray marker, or a repeated stretch.
    """
    tokens = case.tokens or []
    markers = [mark for mark in read_with(format, case).split.boundaries if mark.kind != "end_of_turn"]
    place, other = sorted(choices.sample(range(1, len(tokens)), 2))
    mark = choices.choice(markers) if markers else Boundary("opener", "", 0, 0, 0, 0)
    marker: list[Token] = tokens[mark.token_start : mark.token_end]
    title, varied = [
        ("cut off", tokens[:other]),
        ("doubled marker", tokens[: mark.token_end] + marker + tokens[mark.token_end :]),
        ("stray marker", tokens[:other] + marker + tokens[other:]),
        ("repeated stretch", tokens[:other] + tokens[place:]),
    ][number % 4]
    return case.with_provenance(title=f"generated {number}: {title}").with_output(tokens=varied)
