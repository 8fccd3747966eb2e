import json

import pytest

from playground.cli import main
from tests.support.constructed_templates import saved

ASKED = {"role": "user", "content": "What is 2+2?"}
INLINE = "<think>\nAdd them.\n</think>\n\nFour."
CALL = {"id": "1", "type": "function", "function": {"name": "add", "arguments": {"a": 2}}}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "4"}


def said(content="Four.", **fields):
    return {"role": "assistant", "content": content, **fields}


THOUGHT = said(reasoning_content="Add them.")


@pytest.fixture
def diagnosed(tmp_path, capsys):
    def diagnose(*rows, **parts):
        path = tmp_path / "rows.jsonl"
        records = [row if isinstance(row, dict) else {"messages": row} for row in rows]
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        with pytest.raises(SystemExit) as stop:
            main(["diagnose", str(path), "--template", str(saved(tmp_path, **parts)), "--json"])
        findings = json.loads(capsys.readouterr().out)["findings"]
        assert bool(stop.value.code) == any(finding["severity"] == "warning" for finding in findings)
        return findings

    return diagnose


def test_sound_rows_draw_nothing(diagnosed):
    rows = [
        [ASKED, THOUGHT],
        [ASKED, said(INLINE)],
        [ASKED, said()],
        [ASKED, said(), ASKED, THOUGHT],
        [ASKED, said("", reasoning_content="Use the tool.", tool_calls=[CALL]), RESULT, THOUGHT],
        [ASKED, said("<think>\nUse the tool.\n</think>", tool_calls=[CALL])],
        [ASKED, said(reasoning_content="Add them.", reasoning="Add them.")],
    ]
    assert diagnosed(*rows) == []


def test_a_thought_in_a_column_of_its_own_goes_where_the_template_reads_it(diagnosed):
    row = {"question": "What is 2+2?", "reasoning": "Add them.", "response": "Four."}
    assert diagnosed(row, row, field="thinking") == []


ALWAYS_A_BLOCK = r"('<think>\n\n</think>\n\n' if message.role == 'assistant' and not message.reasoning_content else '')"
CUTS = "message.content.split('</think>')[-1]"


@pytest.mark.parametrize(
    ("row", "parts", "code", "message", "fix"),
    [
        (
            [ASKED, THOUGHT, ASKED, THOUGHT, ASKED, THOUGHT],
            {},
            "template-drops",
            "turns 1 and 2, of 3",
            "keep_thoughts",
        ),
        ([ASKED, said(thinking="Add them.")], {}, "template-drops", "does not read `thinking`", "`reasoning_content`"),
        ([ASKED, said(INLINE)], {"content": CUTS}, "template-drops", "drops the thought,", "`reasoning_content`"),
        ([ASKED, said(INLINE)], {"opener": "<plan>", "closer": "</plan>"}, "template-drops", "as answer", "Move"),
        ([ASKED, said(reasoning_content="<think>Add.</think>")], {}, "repeated-marker", "`<think>`", "out of the row"),
        ([ASKED, said(INLINE, reasoning_content="Add.")], {}, "repeated-marker", "`<think>`", "out of the row"),
        ([ASKED, said(INLINE)], {"content": f"{ALWAYS_A_BLOCK} ~ message.content"}, "repeated-marker", "think>", "out"),
        ([ASKED, said(f"{INLINE}<|im_end|>")], {}, "repeated-marker", "`<|im_end|>`", "out of the row"),
        (
            [ASKED, said("", tool_calls=[CALL | {"function": {"name": "add", "arguments": "{}"}}]), RESULT, THOUGHT],
            {"call": "call.function.arguments.items() | list"},
            "template-error",
            "raises on this row",
            "as an object",
        ),
    ],
)
def test_a_row_that_is_harmed_is_marked_once(diagnosed, row, parts, code, message, fix):
    [finding] = diagnosed([ASKED, THOUGHT], row, [ASKED, THOUGHT], **parts)
    assert (finding["code"], finding["severity"], finding["lines"]) == (code, "warning", [2])
    assert message in finding["message"]
    assert fix in finding["fix"]
