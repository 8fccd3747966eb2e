"""A rule: one check, with the evidence that it needs. It runs only where all of that was seen."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from playground.analysis.findings.evidence import Evidence, Subject
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.sight import Fact

Check = Callable[[Evidence], Finding | list[Finding] | None]

# Topics, as the verdict lists them under "Checked" and "Not checked". Any other words will do as well.
SPLIT = "the split"
MARKERS = "stray markers"
CALLS = "tool calls"
ENDING = "how it ended"
STREAM = "the stream"
PROMPT = "the template's work"
DEMANDS = "the request's demands"


@dataclass(frozen=True, eq=False)
class Rule:
    check: Check
    topic: str | None
    needs: frozenset[Fact]
    about: Subject | None
    explained_by: frozenset[str]


def rule(
    topic: str | None, needs: Collection[Fact], about: Subject | None = None, explained_by: Collection[str] = ()
) -> Callable[[Check], Rule]:
    """Declare a rule.

    Where one of `needs` is unseen, the rule does not run, and the verdict lists `topic` as not checked.
    Where the trace has nothing that the rule is `about`, such as a stream, there is nothing to check.
    `explained_by` are the codes of earlier warnings that would make its finding a mere symptom.
    """
    return lambda check: Rule(check, topic, frozenset(needs), about, frozenset(explained_by))


# Groups of finding codes for `explained_by`, each shared by several rules.
MISREAD = {"special-tokens-stripped", "chunk-boundary", "harmony-header", "literal-marker", "wrong-parser"}
NO_ANSWER = MISREAD | {
    "structured-output",
    "thinking-switch",
    "stop-string",
    "tool-in-reasoning",
    "server-parse-error",
    "loop",
}
LOST_CALL = {"tool-in-reasoning", "tool-in-content", "malformed-call"}
IN_CONTENT = {
    "chunk-boundary",
    "prompt-opened",
    "stale-history-marker",
    "wrong-parser",
    "special-tokens-stripped",
    "thinking-switch",
}
