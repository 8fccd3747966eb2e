"""A chat program's screen shows a reply that was already split. Every screen here is constructed."""

import pytest

from playground import diagnose, parse, read_trace

TIMINGS = "\n\n[ Prompt: 41.5 t/s | Generation: 12.0 t/s ]"
SCREENS = {
    "ollama": "ann@boat:~$ ollama run --verbose tide:8b\n>>> High water?\n... At Oban.\n{}\n\ntotal duration: 2s\n>>> ",
    "ollama, second turn": ">>> Hi\nHello.\n\n>>> High water?\n{}\n\n>>> Send a message (/? for help)",
    "ollama, one question": "% ollama run tide:8b 'High water?'\n{}",
    "llama-cli": "> High water?\n\n{}" + TIMINGS,
}
FAULTS = {
    "reasoning-in-content": "<think>\nSee the table.\n</think>\n\nAt noon.",
    "tool-in-content": '<tool_call>\n{"name": "tide", "arguments": {}}\n</tool_call>',
    "answer-wrapper": "At noon.<|im_end|>",
    "loop": "@" * 31,
}
THOUGHT = "Thinking...\nSee the table.\n...done thinking.\n\nAt noon."


def warnings(paste):
    return [finding.code for finding in diagnose(read_trace(paste)) if finding.severity == "warning"]


@pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
def test_a_sound_reply_is_read_without_the_screen_around_it(screen):
    for reply in (THOUGHT, "[Start thinking]\nSee the table.\n[End thinking]\n\nAt noon."):
        split = parse(read_trace(screen.format(reply)))
        assert (split.reasoning, split.answer, warnings(screen.format(reply))) == ("See the table.", "At noon.", [])
    assert warnings(screen.format("Thinking...\nSee the")) == []


@pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
@pytest.mark.parametrize("code", FAULTS)
def test_what_a_parser_should_have_taken_is_a_fault_on_a_screen(screen, code):
    assert warnings(screen.format(FAULTS[code])) == [code]


@pytest.mark.parametrize(
    "above", ["$ ollama run tide --think=false Hi", ">>> /set nothink\nSet 'nothink' mode.\n>>> Hi"]
)
def test_the_switch_is_read_from_the_screen(above):
    assert warnings(f"{above}\n{THOUGHT}") == ["thinking-switch"]
    assert warnings(f"{above}\nAt noon.") == []


def test_a_call_after_an_agents_bullet_was_shown_as_text():
    assert warnings(f"⏺ I will look.\n{FAULTS['tool-in-content']}") == ["tool-in-content"]


def test_an_error_on_a_screen_is_an_error():
    assert warnings('$ ollama run tide --think\nError: "tide" does not support thinking') == ["server-error"]


@pytest.mark.parametrize(
    "answer",
    [
        "ollama run tide\nThat starts it.",
        "Type this:\n```\n$ ollama run tide\n>>> /bye\n```\nThat ends it.",
        "● Oban\n● Ayr",
        ">>> 1 + 1\n2",
    ],
)
def test_an_answer_that_resembles_a_screen_stays_whole(answer):
    assert parse(read_trace(answer)).answer == answer
