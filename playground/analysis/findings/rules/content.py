"""Rules for reasoning or special tokens that ended up in the answer."""

import re

from playground.analysis.findings.evidence import Evidence
from playground.analysis.findings.finding import Finding
from playground.analysis.findings.fixes import RAW_OUTPUT
from playground.analysis.findings.rule import IN_CONTENT, MARKERS, SPLIT, rule
from playground.analysis.quoting import code
from playground.parsing.lane import Span
from playground.trace import ServerReply

_WORD = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|scratch_?pad|analysis|inner_monologue|思考)"
_SUFFIX = r"(?:_\w{1,12}|:\w{1,24})?"
_OPENER = re.compile(rf"\s*(?P<tag>[<\[]\|?(?:\w{{1,12}}[_:])*{_WORD}{_SUFFIX}\|?[>\]])(?!\()", re.IGNORECASE)
_CLOSER = re.compile(rf"</{_WORD}(?:>(?=[ \t]*(?:\n|\Z))|:\w{{1,24}}>)")
# How thoughts begin and answers do not: with a heading of their own, or by speaking of the user.
_THOUGHT = re.compile(
    r"[\s\"]*(?:(?:Assistant|AI|Answer|Response|Output): ?)?"
    r"(?P<tag>(?:Here's a )?[Tt]hinking [Pp]rocess\b|Thinking\.\.\.\n"
    r"|(?:thought|think|analysis)\n(?=[A-Z])|User (?:asks|wants|says)\b"
    r"|(?:Okay|Alright), (?:so )?(?:I need to|I have to|let me try to|let's see[,.] I need to) "
    r"(?:figure|solve|find|work)"
    r"|(?:(?:Let me think[^.\n]{0,20}|Okay|OK|Alright|Hmm|First|So|Well)[,.] (?:so |let's see[,.] )?[Tt]|T)he"
    r" user(?:'s| is| has| just)? "
    r"(?:ask|want|sa[iy]|wr[io]t|sent|provid|request|greet|need|gave|giv|shar|mention|typ|post|messag|quer|question)\w*"
    r"|We need to (?:answer|respond|produce|output)"
    r"|(?:嗯|好的?|首先)，用户|用户(?:现在)?(?:需要|询问|问|想|说|让|要求))"
)
# A summary of a chat begins with the user too. A thought also hesitates, or speaks of what it will do.
_PLANNING = re.compile(
    r"\A\s*(?:Okay|OK|Alright|Hmm|Well|嗯|好|用户现在)|[Tt]hinking(?: [Pp]rocess|\.\.\.)|[Ll]et(?: me|'s)\b"
    r"|\bI(?:'ll|'m)?\s|\b[Ww]e (?:should|must|can)\b|We need to (?:answer|respond)|[Tt]he user.*\bWe need|我"
)
_HEADING = re.compile(r"[Pp]rocess|^(?:thought|think|analysis)\n")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n].")
_SPECIAL_TOKEN = re.compile(
    r"(?P<token><[|｜][\w▁]{2,40}[|｜]>|<\w{2,20}\|>|<(?:eos|bos|pad|end_of_turn|unused\d+)>|</s>)"
)
# Matches a special token that ends the text, unless it follows a word and a space as part of a sentence.
_LAST_TOKEN = re.compile(rf"(?<![^.!?] ){_SPECIAL_TOKEN.pattern}\.?\Z")
_SAME_BY_CHANCE = 16  # characters, as in "Yes." twice
_COPIED = 40
_OPENING = 1_000


@rule(MARKERS, needs={"output"}, about="markers", explained_by=IN_CONTENT)
def block_in_content(seen: Evidence) -> Finding | None:
    if not seen.unsplit:
        return None
    at = seen.boundaries("opener", "closer", "header")[0]
    has_thought = bool(seen.marked and seen.marked.split.reasoning)
    left = f"{code(at.text)} and the reasoning" if has_thought else code(at.text)
    message = f"The server left {left} in `content`, as it does with no reasoning parser."
    fix = seen.fixes.advise("Turn the server's parser on.", seen.fixes.parser())
    return seen.finding("reasoning-in-content", message, fix, at, warn=True)


@rule(MARKERS, needs={"output"}, explained_by=IN_CONTENT)
def unknown_block(seen: Evidence) -> Finding | None:
    """Reports reasoning in tags that no format has. If reasoning was split off, such tags are the answer's own."""
    answer = _answer_with_no_reasoning(seen)
    opener = answer and _OPENER.match(seen.text, answer.start, answer.end)
    found = opener or (answer and _CLOSER.search(seen.text, answer.start, answer.end))
    if not answer or not found:
        return None
    if not opener:  # a whole block may follow a first sentence
        own_line = re.compile(rf"^(?P<tag>{re.escape(found[0].replace('/', ''))})", re.MULTILINE)
        opener = own_line.search(seen.text, answer.start, found.start())
        found = opener or found
    start, end = found.span("tag" if opener else 0)
    tag = seen.text[start:end]
    before = seen.text[answer.start : start]
    if any(match.start == start for match in seen.matches) or f"<{tag[2:]}" in before or "```" in before:
        return None
    asked_for = tag in (seen.trace.prompt.text or "") or tag in str(seen.trace.request.messages)
    message = f"The answer holds a block {'that opens' if opener else 'that closes'} with {code(tag)}, "
    message += "which the prompt asks for." if asked_for else "which looks like reasoning and is in no known format."
    fix = f"No parser will split it off. Strip it in the client, or {seen.fixes.controls.own_format}."
    if seen.format.suffixed and ":" in tag and not seen.trace.tokenizer.added_tokens:
        fix = f"Only the model's vocabulary shows whether this is its marker: {seen.fixes.controls.tokenizer}."
    is_sure = not asked_for and (tag[0] == "<" or f"[/{tag[1:]}" in seen.text)
    return seen.finding("reasoning-in-content", message, fix, Span("answer", start, end, ""), warn=is_sure)


@rule(SPLIT, needs={"start"}, explained_by=IN_CONTENT | {"reasoning-in-content", "loop"})
def thought_without_markers(seen: Evidence) -> Finding | None:
    """Reports an answer that seems to be a thought with no markers, as when one that the prompt opened is cut off."""
    answer = _answer_with_no_reasoning(seen)
    if answer is None or seen.boundaries("opener", "closer", "header"):
        return None
    sounds_so = _THOUGHT.match(seen.text, answer.start, answer.end)
    is_cut = seen.trace.ending.finish_reason == "length"
    is_open = seen.start.block == "open" and bool(seen.chat) and "reasoning" not in seen.unseen
    must_think = is_open and (not seen.start.assumed or seen.format.always_thinks)
    if not (sounds_so or (is_cut and is_open)):
        return None
    if is_cut:
        message = "The answer may be a thought that the token limit cut off before its closer"
        advice = "Ask again with more tokens: if a reasoning field then appears, the parser misses unfinished thoughts."
        fix = seen.fixes.advise(advice, seen.fixes.more_tokens(), seen.fixes.parser())
    else:
        message = "The answer may hold a thought whose markers were dropped or never written"
        advice = "Likeliest, special tokens were skipped before parsing; or the template opened no block."
        fix = seen.fixes.advise(f"{advice} The raw output will tell.", RAW_OUTPUT)
    why = f"{code(seen.format.name)} starts inside reasoning"
    why = f"it begins {code(sounds_so['tag'].strip())}" if sounds_so else why
    at = Span("answer", *sounds_so.span("tag"), "") if sounds_so else seen.last_word
    # Bare text may be a copy of the reasoning's own field, unless it has a heading that no such field has.
    has_heading = sounds_so and _HEADING.search(sounds_so["tag"])
    is_misplaced = bool(seen.format.reasoning_markers or seen.chat or is_cut or has_heading)
    plans = is_cut or _PLANNING.search(seen.text[answer.start : min(answer.end, answer.start + _OPENING)])
    warn = bool(sounds_so and is_misplaced and plans) or (is_cut and must_think)
    return seen.finding("reasoning-in-content", f"{message}: {why}.", fix, at, warn=warn)


@rule(
    MARKERS,
    needs={"output"},
    about="chat",
    explained_by=IN_CONTENT
    | {"reasoning-in-content", "tool-in-content", "answer-wrapper", "run-on", "template-leak", "loop"},
)
def leaked_token(seen: Evidence) -> Finding | None:
    """Reports a special token, such as the end of turn, that a chat server left at either end of `content`."""
    content = seen.chat.content.strip() if seen.chat else ""
    found = _SPECIAL_TOKEN.match(content)
    if not found and content.endswith((">", ">.")):
        found = _LAST_TOKEN.search(content, max(len(content) - 80, 0))
    if not found or any(match.marker == found["token"] for match in seen.matches):
        return None
    if found["token"] == "</s>" and "<s>" in content:
        return None
    start = seen.text.rfind(found["token"])
    at = Span("answer", start, start + len(found["token"]), "") if start >= 0 else None
    message = f"The server left {code(found['token'])} in `content`, and it looks like a special token."
    fix = "Check that the server skips special tokens and knows this model's end of turn, or strip it in the client."
    asked_for = seen.trace.request.settings.get("skip_special_tokens") is False
    return seen.finding("answer-wrapper", message, fix, at, warn=not asked_for)


def _answer_with_no_reasoning(seen: Evidence) -> Span | None:
    if seen.lane.split.reasoning or not seen.lane.split.answer or seen.format.drops_native_reasoning:
        return None
    return next(iter(seen.spans("answer")), None)


@rule(SPLIT, needs={"reasoning", "content"}, about="chat")
def duplicated_reasoning(seen: Evidence) -> Finding | None:
    """Reports reasoning that `content` repeats. One repeated sentence is only a note, since it may be a draft."""
    if seen.chat is None:
        return None
    reasoning = seen.chat.reasoning.strip()
    content = seen.chat.content.strip()
    if "start" in seen.unseen and not _shares_a_chunk(seen.chat):
        return None  # a thought may end with the words that begin the answer
    if not reasoning or not (reasoning == content or (len(reasoning) >= _COPIED and reasoning in content)):
        return None
    field = code(seen.chat.reasoning_field or "reasoning")
    if reasoning == content:
        message = f"{field} and `content` hold the same text."
        advice = (
            f"Likeliest, no closer came, and the server copied the output into both: if it is an answer, drop {field}. "
            "The raw output will tell."
        )
    else:
        message = f"`content` repeats all of {field}."
        advice = "Drop it from `content`, and look for a proxy or an option that merges the two, before the server."
    start = seen.text.rfind(reasoning)
    at = Span("answer", start, start + len(reasoning), "") if start >= 0 else None
    fix = seen.fixes.advise(advice, RAW_OUTPUT)
    is_draft = reasoning != content and not _SENTENCE_END.search(reasoning) and not seen.matches
    warn = len(reasoning) > _SAME_BY_CHANCE and not is_draft
    return seen.finding("duplicated-reasoning", message, fix, at, warn=warn)


def _shares_a_chunk(server: ServerReply) -> bool:
    """Whether any chunk has the same text in both the reasoning and the content."""
    thoughts = {(piece.chunk, piece.text) for piece in server.pieces if piece.field == "reasoning"}
    return any((piece.chunk, piece.text) in thoughts for piece in server.pieces if piece.field == "content")
