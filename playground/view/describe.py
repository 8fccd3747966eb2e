"""The viewer's words about a trace: where it came from, how it ended, and its place among branches and turns."""

from playground.analysis.findings.scope import where_reasoning_is
from playground.trace import Trace
from playground.trace.record import is_cut_off
from playground.view.patches import Json

_ORIGINS = {"server": "from a server"}
_ENDINGS = {"stop": "", "tool_calls": "", "length": "cut off at the token limit", "error": "ended by an error"}
_FATES = {
    "kept": "The template kept the reasoning of turn {}.",
    "dropped": "The template dropped the reasoning of turn {}.",
    "unsent": "The reasoning of turn {} was left out: the template reads no field for it, and no marker opens it.",
}


def heading_of(trace: Trace) -> Json:
    labels = [_ORIGINS.get(trace.provenance.origin, trace.provenance.origin)]
    if trace.provenance.precision:
        labels.append(trace.provenance.precision)
    if trace.provenance.runner and trace.provenance.origin != "recorded":
        labels.append(f"runner: {trace.provenance.runner}")
    if trace.tokenizer.is_stand_in:
        labels.append("stand-in vocabulary")
    if trace.output.retokenised:
        labels.append("re-tokenised")
    is_ours = bool(trace.provenance.model) and trace.provenance.origin in ("generated", "recorded")
    return {
        "title": trace.title,
        "model": trace.provenance.model,
        "labels": labels,
        "note": trace.note,
        "field": where_reasoning_is(trace),
        "ending": _ending(trace),
        "continues": is_ours and bool(trace.request.messages),
        "canContinue": is_ours and is_cut_off(trace),
        "promptOnly": trace.tokens == [] and trace.ending.finish_reason is None and trace.provenance.sample is None,
    }


def _ending(trace: Trace) -> str:
    if isinstance(trace.ending.stop_reason, str):
        return f"ended by the stop string {trace.ending.stop_reason!r}"
    stop_ids = trace.request.settings.get("stop_ids")
    if isinstance(stop_ids, list) and trace.ending.stop_reason in stop_ids:
        return f"ended by the stop ID {trace.ending.stop_reason}"
    return _ENDINGS.get(trace.ending.finish_reason or "stop", trace.ending.finish_reason or "")


def family_labels(trace: Trace) -> list[str]:
    labels: list[str] = []
    turns: list[int] = []
    edited = {member.parent for member in trace.family if member.provenance.edit}
    switched = {member.request.thinking for member in trace.family} >= {True, False}
    for number, member in enumerate(trace.family, 1):
        if member.parent is None:
            turns.append(1)
        elif member.fork is None:  # a reply to its parent
            turns.append(turns[member.parent] + 1)
        else:  # a branch within its parent's turn
            turns.append(turns[member.parent])
        words = [f"Sample {member.provenance.sample}"] if member.provenance.sample else []
        if switched and member.parent is None and member.request.thinking is not None:
            words.append(f"thinking {'on' if member.request.thinking else 'off'}")
        is_worked_on = member.settling or member.index in edited
        if member.parent is None and is_worked_on and member.output.retokenised and number > 1:
            words.append("in the model's tokens")
        if member.parent is not None and (edit := member.provenance.edit):
            words.append(f"step {edit.step} of trace {member.parent + 1} {edit.kind}")
        elif member.parent is not None and member.fork is not None:
            words.append(f"branch of {member.parent + 1} at token {member.fork}")
        elif member.parent is not None or not words:
            words.append((member.parent is None and member.title) or f"turn {turns[-1]}")
        labels.append(("" if member.provenance.sample == number else f"{number}. ") + ", ".join(words))
    return labels


def earlier_reasoning(trace: Trace) -> list[str]:
    return [_FATES[fate].format(turn) for turn, fate in enumerate(trace.prompt.earlier_reasoning, 1) if fate in _FATES]
