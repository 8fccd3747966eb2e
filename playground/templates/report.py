"""All that a check says of one template, and how two templates differ."""

from dataclasses import dataclass, replace

from playground.templates.conversations import THOUGHT, TIDE, Dialect
from playground.templates.derive import dialect_with_thoughts, find_block
from playground.templates.diff import Cutter, TokenDiff, pieces_of, token_diff
from playground.templates.fit import Fit
from playground.templates.reading_back import ReadBack, read_back
from playground.templates.review import Review, TemplateFinding, steps_of
from playground.templates.sandbox import Chat, TemplateRaised
from playground.templates.study import Study
from playground.vocabulary import Vocabulary


@dataclass(frozen=True)
class TemplateReport:
    reasoning_fields: list[str]  # the fields of a message that it writes a thought from; `content` for one inside it
    reasoning: str  # the same, as a sentence
    earlier_reasoning: str
    read_back: list[ReadBack]
    findings: list[TemplateFinding]  # warnings first
    conversations: list[TokenDiff]
    tried: int  # how many conversations, including those on which it raised
    unit: str  # what the diffs are cut into


def report_on(study: Study, fit: Fit, vocabulary: Vocabulary | None, with_engines: bool) -> TemplateReport:
    review = Review(study, fit, _cutter(vocabulary))
    readings, losses = read_back(study, fit, with_engines, vocabulary)
    findings = sorted([*review.findings(), *losses], key=lambda finding: finding.severity != "warning")
    fields = [place.name if place.kind == "field" else "content" for place in study.thought_places]
    places = [str(place) for place in study.thought_places]
    block = find_block(study)
    if not places and block:
        fields = ["content"]
        reasoning = f"It reads no field, so a thought has to be in `content`, before `{block.closer}`."
    else:
        reasoning = f"It is read from {' or '.join(places)}." if places else "The template writes none."
    if places and study.cuts_content_at and _keeps_inline_thought(study):
        fields.append("content")
        reasoning = f"{reasoning[:-1]}, or from `content` before `{study.cuts_content_at}`."
    return TemplateReport(
        reasoning_fields=fields,
        reasoning=reasoning,
        earlier_reasoning=review.earlier_reasoning() if fields else "",
        read_back=readings,
        findings=findings,
        conversations=review.diffs(),
        tried=len(review.steps),
        unit="tokens" if vocabulary else "tags and words",
    )


def _keeps_inline_thought(study: Study) -> bool:
    inline = study.dialect.thought_place._replace(kind="inline", name="", closer=study.cuts_content_at or "")
    return THOUGHT in study.text(replace(study.dialect, thought_place=inline).answered())


def _cutter(vocabulary: Vocabulary | None) -> Cutter | None:
    if vocabulary is None:
        return None
    return lambda text: [token.text for token in vocabulary.encode(text)]


@dataclass(frozen=True)
class Difference:
    conversation: str
    diff: TokenDiff


def differences(
    study: Study, other: Study, names: tuple[str, str], vocabulary: Vocabulary | None
) -> tuple[list[Difference], int]:
    """Returns a diff from `other` to `study` for each conversation rendered differently, and the number tried."""
    chats = _conversations(study, other)
    found = []
    for title, chat in chats.items():
        theirs = _shown(other.render(chat))
        ours = _shown(study.render(chat))
        if ours != theirs:
            sides = (names[1], theirs), (names[0], ours)
            found.append(Difference(title, token_diff(*sides, _cutter(vocabulary) or pieces_of)))
    return found, len(chats)


def _conversations(study: Study, other: Study) -> dict[str, Chat]:
    """Returns the conversations to compare, by title, in the form that a client of `other` would send."""
    dialect = dialect_with_thoughts(other) if other.takes_a_question else Dialect()
    with_calls = study.offers_calls or other.offers_calls
    chats = {step.title: step.chat for step in steps_of(dialect, other.dialect if with_calls else None)}
    chats["a finished turn with no thought"] = dialect.answered(thought="")
    if with_calls:
        chats["a call with no thought, and its result"] = other.dialect.with_results(TIDE, thought="")
    if dialect.keywords:  # they turn thinking on, where it is off by default
        chats["a question, with no switch set"] = replace(dialect, keywords={}).question()
    if off := other.keywords_for(False) or study.keywords_for(False):
        chats["a question with thinking off"] = replace(dialect, keywords=off).question()
    return chats


def _shown(rendered: str | TemplateRaised) -> str:
    """Returns the rendering, or the error without its line number, which would differ between any two templates."""
    return f"(It raises: {rendered.said})" if isinstance(rendered, TemplateRaised) else rendered
