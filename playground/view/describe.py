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
    labels = [_ORIGINS.get(trace.origin, trace.origin)]
    if trace.precision:
        labels.append(trace.precision)
    if trace.runner and trace.origin != "recorded":
        labels.append(f"runner: {trace.runner}")
    if trace.stand_in_vocabulary:
        labels.append("stand-in vocabulary")
    if trace.retokenised:
        labels.append("re-tokenised")
    is_ours = bool(trace.model) and trace.origin in ("generated", "recorded")
    return {
        "title": trace.title,
        "model": trace.model,
        "labels": labels,
        "note": trace.note,
        "field": where_reasoning_is(trace),
        "ending": _ending(trace),
        "continues": is_ours and bool(trace.messages),
        "canContinue": is_ours and is_cut_off(trace),
        "promptOnly": trace.tokens == [] and trace.finish_reason is None and trace.sample is None,
    }


def _ending(trace: Trace) -> str:
    if isinstance(trace.stop_reason, str):
        return f"ended by the stop string {trace.stop_reason!r}"
    if isinstance(stop_ids := trace.settings.get("stop_ids"), list) and trace.stop_reason in stop_ids:
        return f"ended by the stop ID {trace.stop_reason}"
    return _ENDINGS.get(trace.finish_reason or "stop", trace.finish_reason or "")


def family_labels(trace: Trace) -> list[str]:
    labels: list[str] = []
    turns: list[int] = []
    switched = {member.thinking for member in trace.family} >= {True, False}
    for number, member in enumerate(trace.family, 1):
        turns.append(1 if member.parent is None else turns[member.parent] + (member.fork is None))
        words = [f"Sample {member.sample}"] if member.sample else []
        if switched and member.parent is None and member.thinking is not None:
            words.append(f"thinking {'on' if member.thinking else 'off'}")
        if member.parent is None and member.settling and member.retokenised and number > 1:
            words.append("in the model's tokens")
        if member.parent is not None and member.fork is not None:
            words.append(f"branch of {member.parent + 1} at token {member.fork}")
        elif member.parent is not None or not words:
            words.append((member.parent is None and member.title) or f"turn {turns[-1]}")
        labels.append(("" if member.sample == number else f"{number}. ") + ", ".join(words))
    return labels


def earlier_reasoning(trace: Trace) -> list[str]:
    return [_FATES[fate].format(turn) for turn, fate in enumerate(trace.earlier_reasoning, 1) if fate in _FATES]
