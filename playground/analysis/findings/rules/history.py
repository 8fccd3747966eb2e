"""What a client lost of a conversation, between a server's reply and its own next request."""

import re
from dataclasses import replace

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rule import rule
from playground.analysis.quoting import code, listed
from playground.sources.conversations.history import turns_of
from playground.sources.conversations.losses import losses_of
from playground.sources.protocols.adapters import PROTOCOLS
from playground.sources.server.engines import engine_called
from playground.trace import Loss, Trace
from playground.trace.parts import LossKind

DROPPED = "history-dropped"
CHANGED = "history-changed"
UNANSWERED = "unanswered-call"

_SEND_CALLS_BACK = "Send the assistant's message back as it came, with every call and its arguments."
# The code and the fix of each kind of loss. Where reasoning goes depends on the server, and is added to its fix.
_KINDS: dict[LossKind, tuple[str, str]] = {
    "reasoning-dropped": (DROPPED, "Until the user speaks again, send each turn's reasoning back"),
    "reasoning-absent": (DROPPED, "If the server sent any, send it back"),
    "reasoning-changed": (CHANGED, "Send the reasoning back whole and unedited"),
    "call-removed": (CHANGED, f"{_SEND_CALLS_BACK} Answer a call that you will not run with an error."),
    "call-repeated": (CHANGED, "Send each call back once. In a stream, join a call's deltas by their `index`."),
    "call-renamed": (CHANGED, _SEND_CALLS_BACK),
    "arguments-changed": (CHANGED, f"{_SEND_CALLS_BACK} If you mend them, say so in the result."),
    "result-missing": (UNANSWERED, "Send one result for each call, also where the tool failed or was not run."),
    "result-misfiled": (UNANSWERED, "Give each result the ID of its call."),
    "result-stray": (UNANSWERED, "Send a call and its result together, and cut a history only between turns."),
}
# Models whose own chat templates write a tool loop's earlier reasoning into the prompt, and those that never do.
# Claude's is not public, but its API asks for that reasoning.
_USES_REASONING = re.compile(
    r"qwen-?3|gpt-?oss|glm-?(?:4[.p-]?[5-9]|5)|kimi-?k[23]|minimax-?m[23]|deepseek-?(?:v3[.p]2|v4)|gemma-?4"
    r"|nemotron-?3|seed-?oss|step-?3[.p]5|ministral-?3|claude"
)
_IGNORES_REASONING = re.compile(r"qwq|deepseek-?(?:r1|v3[.p]1)|nemotron-nano.*v2")
_NAME_CHARACTERS = 200
_QUOTED = re.compile(r"`[^`]*`")


@rule("earlier turns", needs={"request"}, about="history")
def lost_history(seen: Evidence) -> list[Finding]:
    """Gives one finding for each kind of loss. It can be a warning only on the first request that shows the loss."""
    by_kind: dict[LossKind, list[Loss]] = {}
    for loss in losses_that_matter(seen.trace):
        by_kind.setdefault(loss.kind, []).append(loss)
    return [_finding(seen, losses) for losses in by_kind.values()]


def losses_that_matter(trace: Trace) -> list[Loss]:
    losses = losses_of(trace)
    if losses and _uses_reasoning(trace) is False:
        return [loss for loss in losses if not _is_of_reasoning(loss)]
    if any(loss.kind == "reasoning-absent" for loss in losses) and not _likely_thought(trace):
        return [loss for loss in losses if loss.kind != "reasoning-absent"]
    return losses


def is_fault(loss: Loss, trace: Trace) -> bool:
    return loss.is_certain and (not _is_of_reasoning(loss) or bool(_uses_reasoning(trace)))


def what_happened(loss: Loss) -> str:
    """Describes a loss as a clause, with no capital or full stop. Anything quoted from the request is in backticks."""
    needs_a_reply = loss.kind != "reasoning-absent" and not loss.kind.startswith("result")
    if needs_a_reply and not loss.is_certain:
        return f"either the log lacks this turn's own reply, or {_clause(loss)}"
    return _clause(loss)


def _clause(loss: Loss) -> str:
    call = f"the call to {code(loss.tool)}"
    match loss.kind:
        case "reasoning-dropped":
            return "the server sent reasoning, and the client did not send it back"
        case "reasoning-absent":
            return "a call was sent back with no reasoning"
        case "reasoning-changed":
            return f"the reasoning came back changed: {_difference(loss)}"
        case "call-removed":
            return f"the server sent a call to {code(loss.tool)}, and the client did not send it back"
        case "call-repeated":
            return f"{call} came back more than once"
        case "call-renamed":
            return f"{call} came back as a call to {code(loss.returned)}"
        case "arguments-changed":
            changed = f"its argument {code(loss.argument)}" if loss.argument else "its arguments"
            return f"{call} came back with {changed} changed: {_difference(loss)}"
        case "result-missing":
            return f"{call} has no result"
        case "result-misfiled":
            filed = f"is for {code(loss.returned)}" if loss.returned else "has none"
            return f"{call} has the ID {code(loss.sent)}, but the result {filed}"
        case "result-stray":
            named = loss.returned or loss.tool
            return f"the result for {code(named)} answers no call" if named else "a result answers no call"


def without_quotes(finding: Finding) -> Finding:
    """Returns the finding with its quotations of the request blanked, for a file shared without its prompt."""
    if finding.code not in (CHANGED, UNANSWERED):
        return finding
    return replace(finding, message=_QUOTED.sub("`…`", finding.message))


def _difference(loss: Loss) -> str:
    if not loss.sent:
        return f"{code(loss.returned)} was added"
    if not loss.returned:
        return f"{code(loss.sent)} was left out"
    return f"{code(loss.sent)} became {code(loss.returned)}"


def _finding(seen: Evidence, losses: list[Loss]) -> Finding:
    trace = seen.trace
    loss = max(losses, key=lambda each: (each.is_new, each.is_certain))
    name, fix = _KINDS[loss.kind]
    sentences = [f"In turn {loss.turn} of the history, {what_happened(loss)}."]
    if others := [str(turn) for turn in dict.fromkeys(each.turn for each in losses) if turn != loss.turn]:
        sentences.append(f"The same happened in {'turns' if others[1:] else 'turn'} {listed(others)}.")
    if not loss.is_new:
        sentences.append("An earlier request showed this first.")
    if _is_of_reasoning(loss):
        fix = f"{fix} {_place_of_reasoning(seen)}."
        if _uses_reasoning(trace):
            fix += " This model expects to see it."
        else:
            fix += " Many templates show it to the model. `check` tells whether this one does."
    return seen.finding(name, " ".join(sentences), fix, warn=loss.is_new and is_fault(loss, trace))


def _place_of_reasoning(seen: Evidence) -> str:
    server = seen.trace.server
    for adapter in PROTOCOLS:
        if server and adapter.protocol == server.protocol and adapter.place_of_reasoning:
            return adapter.place_of_reasoning
    replied_in = server.reasoning_field if server else None
    field = next(iter(engine_called(seen.fixes.engine).history_fields(replied_in)), replied_in)
    return f"in {code(field)}" if field else "in the field that it came in"


def _is_of_reasoning(loss: Loss) -> bool:
    return loss.kind.startswith("reasoning")


def _uses_reasoning(trace: Trace) -> bool | None:
    """Whether the model's template shows it earlier reasoning, or None if its name does not tell.

    `_IGNORES_REASONING` is tried first, since a distilled model such as DeepSeek-R1-Qwen3 has its teacher's template.
    """
    name = (trace.provenance.model or trace.tokenizer.name or "")[-_NAME_CHARACTERS:].lower().replace("_", "-")
    if _IGNORES_REASONING.search(name):
        return False
    return True if _USES_REASONING.search(name) else None


def _likely_thought(trace: Trace) -> bool:
    """Whether a turn with no reasoning is likely to have had some, where the server's reply is not at hand."""
    if trace.request.thinking is not None:
        return trace.request.thinking
    if trace.server and trace.server.pieces:
        return bool(trace.server.reasoning.strip())
    return bool(_uses_reasoning(trace)) or any(turn.reasoning for turn in turns_of(trace.request))
