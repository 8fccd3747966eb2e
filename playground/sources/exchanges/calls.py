"""The calls of one reply: which delta belongs to which call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playground.sources.protocols.update import CallPart
from playground.trace import Piece
from playground.trace.server import CallLabel


@dataclass
class _Call:
    label: CallLabel
    name: str = ""
    last_arguments: str = ""  # the latest piece of the arguments that was not blank

    def is_followed_by(self, part: CallPart) -> bool:
        """Whether `part` begins another call. Some servers repeat the name in every delta, or make up new IDs."""
        if not (part.name and self.name):
            return False
        if part.id and self.label.id:
            return part.id != self.label.id
        if part.index is None:
            return True
        begins_anew = part.name != self.name or (part.arguments or "").lstrip().startswith("{")
        return begins_anew and self.last_arguments.endswith("}")


class Calls:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._latest: dict[int | None, int] = {}  # the number of the last call that came under each index

    def __len__(self) -> int:
        return len(self._calls)

    @property
    def labels(self) -> list[CallLabel]:
        return [call.label for call in self._calls]

    def add(self, part: CallPart, chunk: int | None) -> Iterator[Piece]:
        """Yields the pieces that `part` adds to its call.

        Outside a stream `chunk` is None, and a part is a whole call.
        """
        number = None if chunk is None else self._latest.get(part.index)
        is_new = number is None or self._calls[number].is_followed_by(part)
        if number is None or is_new:
            if part.may_be_servers:
                return
            number = len(self._calls)
            self._calls.append(_Call(CallLabel(part.index, part.id)))
        self._latest[part.index] = number
        self._latest[None] = number
        call = self._calls[number]
        if part.id and not call.label.id:
            call.label = CallLabel(call.label.index, part.id)
        elif part.id and part.id != call.label.id and not call.label.later_id:
            call.label = CallLabel(call.label.index, call.label.id, later_id=part.id)
        if is_new or (part.name and part.name != call.name):
            call.name += part.name or ""
            yield Piece("name", part.name or "", chunk, number)
        # An empty piece is kept only at the start, where it tells empty arguments from ones that were left out.
        if part.arguments or (is_new and part.name and not part.may_lack_arguments):
            call.last_arguments = (part.arguments or "").strip() or call.last_arguments
            yield Piece("input" if part.is_free_text else "arguments", part.arguments or "", chunk, number)

    def unsent(self, parts: Sequence[CallPart], are_all: bool) -> tuple[CallPart, ...]:
        """Returns the names and arguments in `parts`, an event's repeat of the calls, that no delta has brought."""
        news = []
        for place, part in enumerate(parts):
            number = place if are_all else self._latest.get(part.index)
            if number is None or number >= len(self._calls):
                news.append(part)
                continue
            call = self._calls[number]
            name = None if call.name else part.name
            arguments = None if call.last_arguments else part.arguments
            if name or arguments:
                news.append(CallPart(index=call.label.index, id=part.id, name=name, arguments=arguments))
        return tuple(news)
