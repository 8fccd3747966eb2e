"""Which of a table's rows are asked for, and in what order."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from playground.analysis.thought.grading import Grade

Count = Annotated[int, Field(ge=0, lt=2**53)]
Column = Literal["line", "conversation", "findings", "grade", "reasoning", "answer", "finish_reason", "model"]

# Every row has exactly one of these marks: its verdict, or why it has none. Sorting by findings takes this order.
# It also has one for each finding, as "severity:code".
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
    lengths: tuple[Count, Count | None] | None = None  # of reasoning, without the end
    grade: Grade | None = None
    group: Annotated[str, Field(max_length=1_000)] | None = None  # an entry of the column that scores are grouped by
    sort: Column = "conversation"  # or by line, where the rows have no such column
    descending: bool = False
    page: Count = 0
