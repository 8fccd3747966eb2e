"""Constrained types for a trace's fields. They are validated only when a file is read."""

from typing import Annotated

from pydantic import Field

from playground import limits

Flag = Annotated[bool, Field(strict=True)]
Whole = Annotated[int, Field(strict=True, ge=0, lt=2**32)]  # a token's ID, a position or a count
Ordinal = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
Amount = Annotated[float, Field(strict=True, ge=0, lt=2**32)]
Probability = Annotated[float, Field(strict=True, ge=0, le=1)]
StopReason = str | Annotated[int, Field(strict=True)]
EndsOfTurn = Annotated[list[Annotated[str, Field(max_length=limits.MARKER_CHARACTERS)]], Field(max_length=limits.STOPS)]
