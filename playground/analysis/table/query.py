"""Which of a table's rows are asked for, and in what order."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from playground.analysis.thought.grading import Grade

Count = Annotated[int, Field(ge=0, lt=2**53)]
Column = Literal["line", "conversation", "findings", "grade", "reasoning", "answer", "finish_reason", "model"]

# A mark is a label that rows can be filtered by. Every row has exactly one of the marks below: its verdict, or why it
# has none. Sorting by findings uses this order. A row also has a mark "severity:code" for each finding.
SOUND = "sound"
UNKNOWN = "unknown"
FAULTY = "faulty"
FAILED = "failed"
DAMAGED = "damaged"
STATES = (SOUND, UNKNOWN, FAULTY, FAILED, DAMAGED)


class Query(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    mark: Annotated[str, Field(max_length=100)] = ""
    search: Annotated[str, Field(max_length=1_000)] = ""
    # the reasoning's length: at least the first, less than the second
    lengths: tuple[Count, Count | None] | None = None
    grade: Grade | None = None
    group: Annotated[str, Field(max_length=1_000)] | None = None  # an entry of the column that scores are grouped by
    sort: Column = "conversation"  # falls back to "line" if no row has a value in this column
    descending: bool = False
    page: Count = 0
