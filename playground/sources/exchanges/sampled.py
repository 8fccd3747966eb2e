"""The token IDs and logprobs of one reply, and whether they are all there."""

from playground.sources.protocols.update import Logprob, Update
from playground.trace import Trace
from playground.trace.server import TokenScore


class Sampled:
    """Collects a reply's token IDs and logprobs, and checks the IDs against the server's count of tokens.

    llama.cpp sends no ID inside a split character, nor in a chat stream for a token that its parser swallows.
    """

    def __init__(self) -> None:
        self.ids: list[int] = []
        self.logprobs: list[Logprob] = []
        self.has_gaps = False
        self.may_skip = False  # the IDs come from llama.cpp's logprobs
        self.total: int | None = None
        self._in_step = False  # when the last ID came, the number of IDs matched the server's count
        self._one_list = False

    def add(self, update: Update, streamed: bool) -> int:
        """Returns how many IDs the update brought."""
        ids = update.token_ids or [entry.token_id for entry in update.logprobs if entry.token_id is not None]
        self.ids += ids
        self.logprobs += update.logprobs
        self.total = update.token_total or self.total
        if ids:
            self._one_list = bool(update.token_ids) and not streamed
            self._in_step = len(self.ids) == update.token_total
            self.may_skip = not update.token_ids and update.api == "chat" and update.logprobs[0].id is not None
            self.has_gaps |= not self._one_list and len(self.ids) < (update.token_total or 0)
        return len(ids)

    @property
    def missing(self) -> int:
        return 0 if self._one_list else max((self.total or 0) - len(self.ids), 0)

    def are_whole(self, trace: Trace) -> bool:
        if self.has_gaps or (self.may_skip and self.total is None):
            return False
        return not self.missing or (self.missing == 1 and self._in_step and trace.ending.finish_reason == "stop")

    def scores(self, start: int = 0) -> list[TokenScore]:
        return [score_of(entry) for entry in self.logprobs[start:]] if len(self.logprobs) == len(self.ids) else []

    def spelled_text(self) -> str | None:
        """Returns the raw output joined from the logprobs' tokens, markers included, or None if any is missing."""
        if len(self.logprobs) != self.total:
            return None
        pieces = (bytes(entry.bytes or (entry.token or "").encode(errors="replace")) for entry in self.logprobs)
        return b"".join(pieces).decode(errors="replace")


def score_of(entry: Logprob) -> TokenScore:
    others = ((other.token_id, other.probability) for other in entry.top_logprobs or ())
    return TokenScore(
        entry.probability, tuple((i, chance) for i, chance in others if i is not None and chance is not None)
    )
