"""The prompt and the parser disagree about where the output starts."""

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.rule import PROMPT, SPLIT, rule
from playground.analysis.quoting import code
from playground.parsing.registry import turns


@rule(SPLIT, needs={"output"}, explained_by={"duplicated-reasoning"})
def thinking_switch(seen: Evidence) -> Finding | None:
    format = seen.format
    closed = seen.start.block == "closed" and not format.repeats
    only_lowers_effort = format.switch is not None and format.switch.only_lowers
    off = closed or (seen.trace.request.thinking is False and not only_lowers_effort)
    closers = seen.strays(seen.closers, "answer")
    if not off or not (seen.lane.split.reasoning or closers):
        return None
    at = closers[0] if closers else next(iter(seen.spans("reasoning")), None)
    really_thought = seen.meant.split.reasoning if seen.meant else seen.has_answer or seen.has_call
    if closers or really_thought or "end" in seen.unseen:
        message = "Thinking was off, but the model reasoned all the same."
        advice = "Check that the switch reaches the template, and that this checkpoint can answer without thinking."
        if seen.chat and seen.trace.request.thinking is False:  # the switch is the step that was already taken
            fix = f"The request has the switch. {advice} If it cannot, use one that can, or leave the switch out."
            return seen.finding("thinking-switch", message, fix, at, warn=True)
    else:
        cause = "The prompt had already closed the block" if seen.trace.prompt.text is not None else "Thinking was off"
        message = f"{cause}, but {seen.reader} filed the reply as reasoning."
        advice = "Turn thinking off with the template's own keyword, which the parser reads too, not in the prompt."
        if (
            closed and seen.chat and seen.trace.request.thinking is False
        ):  # the keyword was sent, and the template obeyed it
            fix = seen.fixes.advise("Use a parser that reads the switch.", seen.fixes.parser())
            return seen.finding("thinking-switch", message, fix, at, warn=True)
    fix = seen.fixes.advise(advice, seen.fixes.thinking_off())
    return seen.finding("thinking-switch", message, fix, at, warn=True)


@rule(SPLIT, needs={"start"}, about="markers", explained_by={"thinking-switch"})
def prompt_opened(seen: Evidence) -> Finding | None:
    taken = seen.boundaries("opener", "closer")
    strays = seen.strays([*seen.openers, *seen.closers], "answer")
    if (taken[0].kind != "closer") if taken else not strays:
        return None
    advice = "Use a parser that reads the prompt, or one that starts inside reasoning."
    fix = seen.fixes.advise(advice, seen.fixes.parser())
    if taken and taken[0].kind == "closer" and seen.start.block != "closed":
        lone = f"{code(taken[0].text)} has no opener in the output"
        if seen.unsplit or (seen.misread and not seen.lane.split.reasoning):
            reader = "the server" if seen.unsplit else seen.reader
            message = f"{lone}, so {reader} returned the reasoning before it as the answer."
            return seen.finding("prompt-opened", message, fix, taken[0], warn=True)
        opened = seen.start.block == "open" and seen.trace.prompt.text is not None
        cause = "the prompt opened the block" if opened else "the prompt may have opened the block"
        message = f"{lone}: {cause}, which a parser that waits for an opener would miss."
        return seen.finding("prompt-opened", message, fix, taken[0], warn=False)
    if not taken and strays and strays[0].marker in seen.closers and not seen.lane.split.reasoning:
        message = f"{code(strays[0].marker)} has no opener before it, so it stayed in the answer with the text it ends."
        if seen.start.assumed and not seen.chat:
            fix = f"The prompt may have opened the block: {seen.fixes.controls.prompt}. {fix}"
        return seen.finding("prompt-opened", message, fix, strays[0], warn=bool(seen.chat) or not seen.start.assumed)
    return None


@rule(PROMPT, needs={"prompt"})
def stale_history_marker(seen: Evidence) -> Finding | None:
    """Reports a reasoning marker from an earlier turn of the prompt, which misleads a parser that scans it all.

    Only markers that the last turn cannot hold are looked for: closers, and also openers if it has no block.
    """
    prompt = seen.trace.prompt.text
    block = seen.start.block
    if prompt is None or block == "closed":
        return None
    markers = [*seen.closers, *(seen.openers if block == "silent" else ())]
    if seen.format.messages and seen.format.exit_text:
        markers = [seen.format.exit_text]
    fooled = seen.unsplit or (seen.misread and not seen.lane.split.reasoning)
    history = prompt if fooled else _after_system_message(prompt)
    marker = next((marker for marker in markers if marker in history), None)
    if marker is None:
        return None
    effect = "may be why the new block came back as the answer" if fooled else "would fool a parser that scans it all"
    message = f"An earlier turn of the prompt holds {code(marker)}, which {effect}."
    fix = "Take reasoning and its markers out of earlier messages, or use a parser that reads only the last turn."
    at = next(iter(seen.boundaries("opener", "closer", "header")), None) if fooled else None
    return seen.finding("stale-history-marker", message, fix, at, warn=fooled)


def _after_system_message(prompt: str) -> str:
    """Returns the prompt after its system message, where some templates always explain their markers."""
    for opener in turns().other_openers:
        before, found, rest = prompt.partition(f"{opener}system")
        if found and opener not in before:
            return rest.partition(opener)[2]
    return prompt
