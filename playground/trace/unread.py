"""What a reader could not read of its input, kept so that no verdict claims more than was checked."""

from dataclasses import dataclass
from typing import Literal

from playground.trace.values import Flag


@dataclass(frozen=True, slots=True)
class Unread:
    # "all": the whole input, which the trace then holds as plain text. "answer": the answer or its end. "part": any
    # other part.
    extent: Literal["all", "answer", "part"]
    what: str  # one sentence
    certain: Flag = True  # False if the input may have been read correctly and in full after all
