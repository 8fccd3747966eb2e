"""What a verdict rests on. "No warnings" is a claim too, so it comes with what was checked and what was not seen."""

from typing import NamedTuple

from playground.analysis.findings.cutoffs import shows_ending
from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.rules.errors import has_only_an_error
from playground.analysis.quoting import code, listed
from playground.parsing.native import delta_edges
from playground.trace import Trace
from playground.wording import printable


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
    if seen.is_unread:
        return Scope(read_as)
    if has_only_an_error(seen.trace):
        return Scope(read_as, unseen="Not seen: any output of the model.")
    checked = listed(_checked(seen), most=8)
    unseen = listed(_unseen(seen))
    return Scope(read_as, f"Checked: {checked}.", unseen and f"Not seen: {unseen}.", _advice(seen))


def _read_as(seen: Evidence) -> str:
    trace = seen.trace
    note = " ".join(printable(trace.note or "").replace("`", "'").split()).rstrip(".")
    return "; ".join(filter(None, [note or f"A {trace.provenance.origin} trace", where_reasoning_is(trace)]))


def where_reasoning_is(trace: Trace) -> str | None:
    """The fact behind `field-name`, which is true of every response and so no news on the page."""
    server = trace.server
    if not server or not server.reasoning_field or not server.reasoning.strip():
        return None
    empty = [code(name) for name in server.empty_reasoning_fields]
    return f"reasoning in {code(server.reasoning_field)}" + f", and none in {listed(empty)}" * bool(empty)


def _checked(seen: Evidence) -> list[str]:
    trace = seen.trace
    split = seen.lane.split
    checks = {
        "the server's split" if seen.lane.by_server else f"the split of {code(split.parser)}": True,
        "where the prompt starts it": trace.prompt.text is not None,
        "stray markers": True,
        "chunk edges": delta_edges(trace),
        "tool calls": seen.has_call,
        "loops": True,
        "how it ended": shows_ending(seen),
    }
    return [check for check, was_made in checks.items() if was_made]


def _unseen(seen: Evidence) -> list[str]:
    trace = seen.trace
    facts = {
        "the prompt": trace.prompt.text is not None,
        "the request's tools": seen.schemas or not seen.has_call,
        "the finish reason": shows_ending(seen),
        "the raw output": trace.text is not None and not (seen.chat and not trace.tokens and not seen.unsplit),
    }
    return [fact for fact, is_known in facts.items() if not is_known]


def _advice(seen: Evidence) -> str:
    controls = seen.fixes.controls
    if seen.trace.output.undecoded_ids or seen.trace.prompt.undecoded_ids:
        return f"Its token IDs would tell more: {controls.tokenizer}."
    return f"To settle where the output starts, {controls.prompt}." if seen.assumed else ""
