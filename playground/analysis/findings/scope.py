"""What a verdict rests on. "No warnings" is a claim too, so it comes with what was checked and what was not seen."""

from typing import NamedTuple

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.registry import rules_for
from playground.analysis.findings.rule import SPLIT, Rule
from playground.analysis.findings.sight import WHOLE_OUTPUT, Fact, has_only_an_error
from playground.analysis.quoting import code, listed
from playground.trace import Trace
from playground.wording import printable

_NAMES: dict[Fact, str] = {
    "start": "the start",
    "middle": "some of the middle",
    "end": "the end",
    "reasoning": "the reasoning's field",
    "content": "`content`",
    "tool_calls": "`tool_calls`",
    "request": "the request",
    "prompt": "the prompt",
    "finish": "the finish reason",
}
_MOST_LISTED = 12


class Scope(NamedTuple):
    """Sentences, with code in backticks. Any may be empty."""

    read_as: str = ""
    checked: str = ""
    unseen: str = ""
    advice: str = ""

    @property
    def lines(self) -> list[str]:
        return [line for line in (self.read_as, self.checked, f"{self.unseen} {self.advice}".strip()) if line]


def scope_of(seen: Evidence) -> Scope:
    read_as = f"Read as: {_read_as(seen)}."
    if seen.trace.output.is_unread:
        return Scope(read_as)
    if "output" in seen.unseen:
        return Scope(read_as, unseen="Not seen: any output of the model.", advice=_advice(seen))
    rules = rules_for(seen.unseen, seen.subjects)
    not_checked = _topics(seen, rules.withheld)
    checked = [topic for topic in _topics(seen, rules.run) if topic not in not_checked]
    gaps = [_sentence("Not seen", _unseen(seen, rules.withheld)), _sentence("Not checked", not_checked)]
    return Scope(read_as, _sentence("Checked", checked), " ".join(filter(None, gaps)), _advice(seen))


def _sentence(label: str, items: list[str]) -> str:
    return f"{label}: {listed(items, most=_MOST_LISTED)}." if items else ""


def _read_as(seen: Evidence) -> str:
    trace = seen.trace
    note = " ".join(printable(trace.note or "").replace("`", "'").split()).rstrip(".")
    return "; ".join(filter(None, [note or f"A {trace.provenance.origin} trace", where_reasoning_is(trace)]))


def where_reasoning_is(trace: Trace) -> str | None:
    """Returns a phrase naming the field that holds the server's reasoning, or None. `field-name` says the same."""
    server = trace.server
    if not server or not server.reasoning_field or not server.reasoning.strip():
        return None
    empty = [code(name) for name in server.empty_reasoning_fields]
    place = f"reasoning in {code(server.reasoning_field)}"
    return f"{place}, and none in {listed(empty)}" if empty else place


def _topics(seen: Evidence, rules: list[Rule]) -> list[str]:
    split = "the server's split" if seen.lane.by_server else f"the split of {seen.reader}"
    topics = dict.fromkeys(rule.topic for rule in rules if rule.topic)
    return [split if topic == SPLIT else topic for topic in sorted(topics, key=lambda topic: topic != SPLIT)]


def _unseen(seen: Evidence, withheld: list[Rule]) -> list[str]:
    """Names what was not seen: the facts that rules lacked, and the raw output if that is missing."""
    wanted = seen.unseen & WHOLE_OUTPUT.union(*(rule.needs for rule in withheld))
    names = [name for fact, name in _NAMES.items() if fact in wanted]
    trace = seen.trace
    if trace.text is None or (seen.chat and not trace.tokens and not seen.unsplit):
        names.append("the raw output")
    return names


def _advice(seen: Evidence) -> str:
    """Returns the one step that would reveal the most of what was not seen, or ""."""
    trace = seen.trace
    controls = seen.fixes.controls
    if has_only_an_error(trace):
        return ""
    if trace.coverage.only_prompt:
        return "To check an output, paste it after its prompt."
    if trace.coverage.unseen_fields:
        return "To see every field, paste what `print(response.model_dump_json())` shows."
    if not trace.coverage.is_whole and trace.server:
        return "To see all of it, paste what `curl -sN URL --json @request.json` prints."
    if not trace.coverage.is_whole:
        return "To check the rest, paste the output with nothing left out."
    if trace.output.undecoded_ids or trace.prompt.undecoded_ids:
        return f"Its token IDs would tell more: {controls.tokenizer}."
    if seen.lane.calls and trace.server is None and trace.tokens is None and trace.provenance.origin == "pasted":
        return "If a server returned this call as text, paste what `print(response.model_dump_json())` shows."
    return f"To settle where the output starts, {controls.prompt}." if seen.assumed else ""
