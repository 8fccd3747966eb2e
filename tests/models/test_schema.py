import json
import re
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from playground.generation.controls.grammar import compile_schema
from playground.generation.controls.schema import read_schema

ANSWER = {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]}


@pytest.mark.parametrize(
    "written",
    [
        {"name": "sum", "strict": True, "schema": ANSWER},
        {"type": "json_schema", "name": "sum", "schema": ANSWER},
        {"type": "json_schema", "json_schema": {"name": "sum", "description": "A sum.", "schema": ANSWER}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "sum", "schema": ANSWER}}},
    ],
)
def test_openais_wrappers_are_unwrapped(written):
    assert compile_schema(json.dumps(written)) == compile_schema(json.dumps(ANSWER))


def test_json_mode_is_any_object():
    assert read_schema('{"type": "json_object"}') == {"type": "object"}


@pytest.mark.parametrize(
    "written, advice",
    [
        ({"answer": "integer"}, json.dumps(ANSWER)),
        ({"type": "object", "answer": {"type": "integer"}}, json.dumps(ANSWER)),
        ({"type": "object", "answer": "int"}, json.dumps(ANSWER)),
        ({"title": "string", "description": "string"}, '"properties": {"description"'),
        ({"answer": 42}, '"properties": {"answer"'),
        ({"type": "object", "propertes": {}}, "Did you mean 'properties'?"),
        ({"properties": {"a": {"anyOf": [{"type": "string", "max_length": 3}]}}}, "Did you mean 'maxLength'?"),
        ({"type": "array", "items": {"city": "string"}}, '"properties": {"city"'),
    ],
)
def test_a_key_that_would_constrain_nothing_is_explained(written, advice):
    with pytest.raises(ValueError, match=f"would constrain nothing.*{re.escape(advice)}"):
        compile_schema(json.dumps(written))


def test_keys_that_are_there_on_purpose_are_left_alone():
    class Cat(BaseModel):
        kind: Literal["cat"]
        propertes: int = Field(examples=[1], json_schema_extra={"x-order": 1, "nullable": True})

    class Dog(BaseModel):
        kind: Literal["dog"]
        facts: dict[str, str] = {"answer": "integer"}

    class Home(BaseModel):
        pet: Annotated[Cat | Dog, Field(discriminator="kind")]

    for schema in (
        Home.model_json_schema(),
        {},
        {"title": "Any"},
        {"properties": {"schema": {"type": "string"}, "name": {}}},
    ):
        assert read_schema(json.dumps(schema)) == schema
