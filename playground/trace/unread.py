"""What a reader could not read of its input, kept so that no verdict claims more than was checked."""

from dataclasses import dataclass
from typing import Literal

from playground.trace.values import Flag


@dataclass(frozen=True, slots=True)
class Unread:
    # All of the input, which then stands in the trace as text; the answer or its end; or some other part.
    extent: Literal["all", "answer", "part"]
    what: str  # one sentence
    certain: Flag = True  # if not, the reading may be right and whole after all
